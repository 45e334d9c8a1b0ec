"""Which places strangers may learn of. docs/privacy.md states the rule."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from recbole_poi.text import category_pattern

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

MIN_VISITORS = 3
PUBLIC, PRIVATE = "public", "private"  # the values of a place's `visibility`, which may also be empty

# Foursquare's homes and residences, then Gowalla's, which go by the style of the house.
HOMES = (
    *("Home (private)", "Residential Building (Apartment / Condo)", "Residential Building", "Apartment or Condo"),
    *("Residence", "Housing Development", "Assisted Living", "Trailer Park", "College Residence Hall"),
    *("Fraternity House", "Sorority House"),
    *("Home", "Apartment", "Condo", "Duplex", "Craftsman", "Modern", "Victorian", "Dormitory", "Frat House"),
)


def private_places(pois: "pd.DataFrame", private_categories: Iterable[str]) -> "np.ndarray":
    """For each row of a table with `category` and `visibility`. One private category of several is enough."""
    pattern = category_pattern(private_categories)
    listed = [text for text in pois["category"].unique() if pattern.search(text.casefold())]
    by_category = pois["category"].isin(listed) & (pois["visibility"] != PUBLIC)
    return (by_category | (pois["visibility"] == PRIVATE)).to_numpy(bool)


def shown_places(
    pois: "pd.DataFrame", visitors: "np.ndarray", min_visitors: int, private_categories: Iterable[str]
) -> "np.ndarray":
    """Which may be shown to somebody who hasn't been there, given each one's distinct `visitors`."""
    vouched = (visitors >= min_visitors) | (pois["visibility"] == PUBLIC).to_numpy(bool)
    return vouched & ~private_places(pois, private_categories)

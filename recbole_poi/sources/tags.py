"""A table's further columns as the tags of its places: `price:2`, `cuisine:pizza`, or just `vegan`."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from recbole_poi.core.places import as_tag, joined_tags, split_tags
from recbole_poi.sources.cells import TEXT, as_truth, is_missing
from recbole_poi.sources.literals import unpack_lists

TAGS = "tags"  # a column of this name holds whole tags

_WHOLE_NUMBER = re.compile(r"(?<=\d)\.0+$")
_STATES = ("open", "closed")  # truths of a column that says whether a place has closed, and words in any other


def tags_in(key: str, cells: pd.Series) -> np.ndarray:
    """By row: the joined tags that a column gives, or None for an empty cell. A `no` gives none, and says so."""
    codes, distinct = pd.factorize(cells.astype(TEXT).fillna(""))
    text = pd.Series(distinct, dtype=TEXT).str.strip()
    is_empty = is_missing(text)
    truth = as_truth(text).mask(text.str.lower().isin(_STATES))
    is_flag = bool(truth.notna().all())

    def tags_of(cell: str, says: str) -> Iterable[str]:
        values = [_WHOLE_NUMBER.sub("", value.strip()) for value in re.split("[,;|]", cell)]
        if key == TAGS:
            return values
        named = [f"{key}:{value}" for value in values if value]
        if values[0].isdecimal():  # a 1 may be a yes, or a price
            return [*named, key] if is_flag and says == "true" else named
        return {"true": [key], "false": []}.get(says, named)

    pairs = zip(unpack_lists(text), truth.fillna(""), strict=True)
    joined = np.array([joined_tags(map(as_tag, tags_of(cell, says))) for cell, says in pairs], object)
    joined[is_empty] = None
    return joined[codes]


def tags_of_table(table: pd.DataFrame) -> np.ndarray:
    """By row: the joined tags of all of its columns."""
    by_column = [tags_in(str(key), cells) for key, cells in table.items()]
    return np.array(
        [joined_tags(",".join(filter(None, row)).split(",")) for row in zip(*by_column, strict=True)], object
    )


def with_column(tags: str, key: str, stated: str, replace: bool = True) -> str:
    """A place's joined tags, with those that one column states. They replace that column's earlier ones, or yield."""
    own = [] if key == TAGS else [tag for tag in split_tags(tags) if tag.partition(":")[0] == as_tag(key)]
    if own and not replace:
        return tags
    return joined_tags({*split_tags(tags)}.difference(own).union(split_tags(stated)))

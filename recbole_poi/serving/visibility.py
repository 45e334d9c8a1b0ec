"""Which places a user may learn of, and which of their visits a model may be told. See docs/privacy.md."""

from dataclasses import replace

import numpy as np
import torch
from pydantic import NonNegativeInt
from torch import Tensor

from recbole_poi.data.corpus import Corpus
from recbole_poi.data.dataset import POIDataset
from recbole_poi.data.timelines import Histories, expand_ranges, is_among, pair_keys, split_keys
from recbole_poi.privacy import HOMES, private_places, shown_places
from recbole_poi.settings.schema import Categories, Checked


class Rule(Checked):
    min_visitors: NonNegativeInt
    private_categories: Categories | None


class Visibility:
    def __init__(self, corpus: Corpus, rule: Rule, of_the_run: list[str] | None) -> None:
        """By default, homes are private, and so are the categories that the run named."""
        self.min_visitors = rule.min_visitors
        categories = [*HOMES, *(of_the_run or ())] if rule.private_categories is None else rule.private_categories
        self._stored = pair_keys(corpus.complete.user, corpus.complete.poi).unique()
        self._stored_users, stored_pois = split_keys(self._stored)
        visitors = stored_pois.bincount(minlength=len(corpus.pois)).numpy()
        self.shown = torch.tensor(shown_places(corpus.pois, visitors, rule.min_visitors, categories))
        self.shown[0] = False
        self.hides_any = not self.shown[1:].all()
        self.private = torch.tensor(private_places(corpus.pois, categories))
        # No flag can take out of HabitRank's crowd rule what it was trained and tested with.
        places = corpus.places(True, [*categories, *(HOMES if of_the_run is None else of_the_run)])
        estimated = torch.tensor(corpus.pois[["latitude", "longitude"]].isna().any(axis=1).to_numpy())
        self.places = replace(places, visitors=torch.from_numpy(visitors), estimated=estimated)

    def shown_to_each(self, users: np.ndarray, pois: np.ndarray) -> np.ndarray:
        """For each pair of numbers. 0 is a stranger, or an unknown POI."""
        keys = pair_keys(torch.from_numpy(users), torch.from_numpy(pois))
        return self.shown.numpy()[pois] | is_among(keys, self._stored).numpy()

    def shown_to_any(self, users: np.ndarray, pois: np.ndarray) -> np.ndarray:
        numbers, owners = torch.from_numpy(users), self._stored_users
        starts, stops = torch.searchsorted(owners, numbers), torch.searchsorted(owners, numbers, right=True)
        theirs = split_keys(self._stored[expand_ranges(starts, stops)[1]])[1]
        return self.shown.numpy()[pois] | np.isin(pois, theirs.numpy())


class HistoryFilter:
    """A model with weights per POI knows who lives at a home, and would answer a visit there with their routine."""

    def __init__(self, visibility: Visibility, dataset: POIDataset) -> None:
        visitors = torch.nn.functional.pad(dataset.visitors, (0, len(visibility.shown) - dataset.item_num))
        self._harmless = (visitors >= visibility.min_visitors) & ~visibility.private
        self._trained = pair_keys(dataset.visits.row, dataset.visits.poi)

    def told(self, users: Tensor, history: Histories) -> Histories:
        """Without visits to private and rarely visited places, unless the model was trained on that user's there."""
        pois = history.flat()
        return history.where(self._harmless[pois] | is_among(pair_keys(users[history.rows], pois), self._trained))

"""Which places a user may learn of, and which of their visits a model may be told. See docs/privacy.md."""

from dataclasses import replace

import numpy as np
import torch
from pydantic import NonNegativeInt
from torch import Tensor

from recbole_poi.data.corpus import Corpus
from recbole_poi.data.dataset import POIDataset
from recbole_poi.data.timelines import Histories, is_among, pair_keys
from recbole_poi.privacy import HOMES, private_places, shown_places
from recbole_poi.serving.stored import Stored
from recbole_poi.settings.schema import Categories, Checked


class Rule(Checked):
    min_visitors: NonNegativeInt
    private_categories: Categories | None


class Visibility:
    def __init__(
        self, corpus: Corpus, visitors: np.ndarray, stored: Stored, rule: Rule, of_the_run: list[str] | None
    ) -> None:
        """By default, homes are private, and so are the categories that the run named."""
        self.min_visitors, self._stored = rule.min_visitors, stored
        categories = [*HOMES, *(of_the_run or ())] if rule.private_categories is None else rule.private_categories
        exists = (corpus.pois["id"] != "").to_numpy(bool)
        shown = shown_places(corpus.pois, visitors, rule.min_visitors, categories) & exists
        self.shown, self.hides_any = torch.from_numpy(shown), bool((exists & ~shown).any())
        self.private = torch.tensor(private_places(corpus.pois, categories))
        # No flag can take out of HabitRank's crowd rule what it was trained and tested with.
        places = corpus.places(True, [*categories, *(HOMES if of_the_run is None else of_the_run)])
        estimated = torch.tensor(corpus.pois[["latitude", "longitude"]].isna().any(axis=1).to_numpy())
        self.places = replace(places, visitors=torch.from_numpy(visitors), estimated=estimated)

    def shown_to_each(self, users: list[str], rows: np.ndarray, pois: np.ndarray) -> np.ndarray:
        """For each pair of a position in `users` and a POI's number, which is 0 for an unknown one."""
        shown = self.shown.numpy()[pois]
        if shown.all():
            return shown
        theirs = self._stored.checkins(users)
        keys, asked = np.sort(np.append((theirs["row"] << 32) + theirs["poi"], 2**62)), (rows << 32) + pois
        return shown | (keys[keys.searchsorted(asked)] == asked)

    def shown_to_any(self, users: list[str], pois: np.ndarray) -> np.ndarray:
        shown = self.shown.numpy()[pois]
        return shown if shown.all() else shown | np.isin(pois, self._stored.checkins(users)["poi"])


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

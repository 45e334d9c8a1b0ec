"""Places like a given one: by their visitors, their category and their distance. No model has a part in it."""

import numpy as np
import torch
from scipy.sparse import csr_matrix
from torch import Tensor

from recbole_poi.data.corpus import Corpus
from recbole_poi.geo import haversine_km
from recbole_poi.privacy import MIN_VISITORS
from recbole_poi.serving.catalogue import Catalogue

_SAME_CATEGORY, _NEXT_DOOR = 1.0, 0.1  # beside the cosine of the visitors, which is at most 1
_HALF_AT_KM, _ELSEWHERE_KM = 1.0, 25.0


class Visits:
    """Who has been where, in all stored check-ins."""

    def __init__(self, corpus: Corpus) -> None:
        complete = corpus.complete
        arrays = np.ones(len(complete), bool), complete.poi.numpy().astype(np.int32), complete.offsets.numpy()
        self._by_user = csr_matrix(arrays, (len(corpus.user_ids), len(corpus.pois)), copy=True)
        self._by_user.sum_duplicates()
        self._by_poi = self._by_user.T.tocsr()
        self._checkins = np.bincount(complete.poi.numpy(), minlength=len(corpus.pois))

    def visitors(self, n_pois: int) -> np.ndarray:
        """With 0 for the places that came since."""
        return np.pad(np.diff(self._by_poi.indptr).astype(np.int64), (0, n_pois - len(self._checkins)))

    def checkins(self, n_pois: int) -> np.ndarray:
        return np.pad(self._checkins, (0, n_pois - len(self._checkins)))

    def shared(self, poi: int, n_pois: int) -> np.ndarray:
        """[POIs]: how many of this one's visitors have been to each; 0 where they are too few to tell of."""
        theirs = self._by_user[self._by_poi[poi].indices].indices if poi < len(self._checkins) else np.zeros(0, int)
        counts = np.bincount(theirs, minlength=n_pois)
        return counts * (counts >= MIN_VISITORS)


def likeness(poi: int, others: np.ndarray, visits: Visits, catalogue: Catalogue) -> tuple[Tensor, np.ndarray]:
    """The others' scores, and a reason for each."""
    visitors, shared = visits.visitors(len(catalogue)), visits.shared(poi, len(catalogue))[others]
    cosine = shared / np.sqrt((1.0 + visitors[poi]) * (1.0 + visitors[others]))
    own = catalogue.categories.listed_in(catalogue.kind[poi])
    alike = sum((catalogue.of_categories([name])[others] / len(own) for name in own), np.zeros(len(others)))
    km = haversine_km(catalogue.coordinates[others], catalogue.coordinates[poi]).nan_to_num(_ELSEWHERE_KM).numpy()
    # A café in another town is no alternative to this one, unless its visitors go there.
    score = cosine + _SAME_CATEGORY * alike / (1 + km / _ELSEWHERE_KM) + _NEXT_DOOR / (1 + km / _HALF_AT_KM)
    words = np.array(["", "visited by the same people", "the same kind of place"], object)
    words = np.append(words, f"{words[2]}, {words[1]}")
    return torch.from_numpy(score), words[(shared > 0) + 2 * (alike > 0)]

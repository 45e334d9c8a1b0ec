"""Who has been where, by all stored check-ins. The privacy rule and `similar` go by it."""

import numpy as np

from recbole_poi.core.checkins import Checkins, expand_ranges, offsets_of
from recbole_poi.core.columns import with_room
from recbole_poi.core.privacy import Attendance, attendance


class VisitCounts:
    def __init__(self, checkins: Checkins, n_places: int) -> None:
        visits = checkins.visits()
        visitors, homelike = attendance(visits.poi, visits.times, n_places)
        self.attendance = Attendance(with_room(visitors.astype(np.int32)), with_room(homelike))
        self.checkins = np.bincount(checkins.poi, minlength=n_places).astype(np.int32)  # by place
        self._visited = visits.poi  # each user's distinct places
        self._of_user = offsets_of(visits.row, checkins.n_rows)

    def visitors_of(self, poi: int) -> np.ndarray:
        return self._of_user.searchsorted(np.flatnonzero(self._visited == poi), side="right") - 1

    def shared_visitors(self, poi: int) -> np.ndarray:
        """By place: how many of this one's visitors have been there too."""
        users = self.visitors_of(poi)
        _, theirs = expand_ranges(self._of_user[users], self._of_user[users + 1])
        return np.bincount(self._visited[theirs], minlength=len(self.checkins))

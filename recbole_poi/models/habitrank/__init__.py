"""HabitRank: draws candidates, describes each by counts from the history and the crowd, and ranks them by a network."""

from recbole_poi.models.habitrank.model import HabitRank
from recbole_poi.models.habitrank.pretrained import HabitRankFinetuned, HabitRankPretrained

__all__ = ["HabitRank", "HabitRankFinetuned", "HabitRankPretrained"]

"""What the trainer and the ranker need to know of a model class.

A class states a trait as an attribute of the same name. What it leaves out follows from its RecBole base class.
"""

import inspect
import re
from dataclasses import dataclass

from recbole.model.abstract_recommender import AbstractRecommender, AutoEncoderMixin
from recbole.utils import ModelType

from recbole_poi.data.loaders import Rows
from recbole_poi.errors import UserError


@dataclass(frozen=True)
class Traits:
    reads_history: bool  # else it knows only its training data, and is scored once per user
    needs_trained_user: bool  # then OwnVisits answers for users without training data
    training_rows: Rows
    learns_pois: bool  # it has weights per POI, which know who goes there


def traits_of(model: type) -> Traits:
    if not issubclass(model, AbstractRecommender):
        raise UserError(f"{model.__name__} must subclass RecBole's GeneralRecommender or SequentialRecommender.")
    kind = getattr(model, "type", None)
    if kind not in (ModelType.GENERAL, ModelType.TRADITIONAL, ModelType.SEQUENTIAL):
        raise UserError(f"{model.__name__} is neither a general nor a sequential model, and only those run here.")
    sequential = kind == ModelType.SEQUENTIAL
    rows = "prefix" if sequential else "user" if issubclass(model, AutoEncoderMixin) else "checkin"
    needs_user = getattr(model, "needs_trained_user", None)
    return Traits(
        reads_history=getattr(model, "reads_history", sequential),
        needs_trained_user=(not sequential or _mentions_user_id(model)) if needs_user is None else needs_user,
        training_rows=getattr(model, "training_rows", rows),  # type: ignore[arg-type]
        learns_pois=getattr(model, "learns_pois", True),
    )


def _mentions_user_id(model: type) -> bool:
    written = [base for base in model.__mro__ if base.__module__ != AbstractRecommender.__module__]
    try:
        sources = [inspect.getsource(base) for base in written if issubclass(base, AbstractRecommender)]
    except (OSError, TypeError):  # defined at a prompt; assuming that it does is the safe side
        return True
    return any(re.search(r"USER_ID|user_id|uid_field", source) for source in sources)

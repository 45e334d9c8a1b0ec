"""`load(folder, store).recommend(...)`. docs/serving.md and docs/live.md are the manuals."""

import datetime as dt
import logging
import os
import weakref
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import NonNegativeFloat, NonNegativeInt

from recbole_poi.core.errors import BadRequest, UserError, naming_missing_packages
from recbole_poi.core.fields import Ids, checked
from recbole_poi.core.groups import read_groups
from recbole_poi.core.privacy import MIN_VISITORS
from recbole_poi.core.progress import working
from recbole_poi.core.tasks import TaskName
from recbole_poi.serving import REFRESH_SECONDS
from recbole_poi.serving.answer import BEFORE_IDS, Answer, Columns, warm_up
from recbole_poi.serving.history import read_sent
from recbole_poi.serving.index import Index, OperatorChoice
from recbole_poi.serving.live import LiveIndex
from recbole_poi.serving.model import CountingModel, HabitRankModel, ServedModel
from recbole_poi.serving.request import Options, Similar
from recbole_poi.serving.scenarios import read_scenarios
from recbole_poi.serving.scorers import OwnVisits, Visitors
from recbole_poi.serving.similar import SimilarPlaces
from recbole_poi.serving.writes import Writes
from recbole_poi.settings.schema import Categories, Checked
from recbole_poi.store.database import Database, Location
from recbole_poi.store.ratings import USUAL_SCALE, RatingScale
from recbole_poi.training.folder import SavedFolder

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

_HABITRANK, _COUNTING = "recbole_poi.models.habitrank", "recbole_poi.models.general.counting"
_TEXT_COLUMNS = ("user", "poi", "name", "category", "answered_by", "reason")

OneOrMoreIds = str | int | Iterable[str | int]
Moment = str | float | dt.date


class _ForUsers(Options):
    users: Ids | None = None


class _Loading(Checked):
    refresh_seconds: NonNegativeFloat
    min_visitors: NonNegativeInt
    private_categories: Categories | None


def load(
    folder: str | os.PathLike[str] | None = None,
    model_class: str | type | None = None,
    *,
    store: Location | None = None,
    create: bool = True,
    refresh_seconds: float = REFRESH_SECONDS,
    min_visitors: int = MIN_VISITORS,
    private_categories: str | Iterable[str] | None = None,
    categories: str | os.PathLike[str] | None = None,
    scenarios: str | os.PathLike[str] | None = None,
    rating_scale: str | Sequence[float] | None = None,
) -> "Recommender":
    """Open a saved model, a store, or both, on the CPU. A model trained with your own class needs that `model_class`.

    A `store` is a SQLite file or a PostgreSQL URL, and with `create` it is made if need be. Histories and places then
    come from it alone, its changes reach the crowd within `refresh_seconds`, and the model is by default the pretrained
    HabitRank.

    A place with under `min_visitors` visitors, or of one of the `private_categories` (by default homes), is shown only
    to those whose stored history holds it. One whose category is in no group needs more visitors. `categories` is a
    file that puts your own categories into the groups, and `scenarios` one that adds your own scenarios.

    `rating_scale` is the lowest and the highest rating that a check-in may have, by default (1, 5).
    """
    given = checked(
        _Loading, min_visitors=min_visitors, private_categories=private_categories, refresh_seconds=refresh_seconds
    )
    groups = read_groups(categories)
    choice = OperatorChoice(given.min_visitors, given.private_categories, groups, read_scenarios(scenarios))
    scale = RatingScale.of(rating_scale)
    if folder is None and store is None:
        raise UserError("Name a saved model's folder, a --store, or both.")
    if folder is None and model_class is not None:
        raise UserError("model_class is the class of a saved model, so it needs that model's folder.")
    with working("Loading"):
        saved = None if folder is None else SavedFolder(Path(folder).expanduser())
        model = HabitRankModel(None, learns_from_users=False) if saved is None else _model_in(saved, model_class)
        if store is not None:
            del saved  # a portable model has no use for its folder's check-ins
            recommender = Recommender(LiveIndex(Database(store, create), model, choice, given.refresh_seconds), scale)
        elif saved is not None:
            recommender = Recommender(Index.of_a_folder(model, choice, saved))
    log.log(logging.WARNING if recommender.simulated else logging.INFO, "%s", recommender)
    return recommender


def _model_in(folder: SavedFolder, model_class: str | type | None) -> ServedModel:
    """Torch is imported only for a model that needs it."""
    needed_by = f"The {folder.description.model} in {folder.path}"
    with naming_missing_packages(needed_by):
        entry = folder.entry(model_class)
    module, _, name = entry.class_path.partition(":")
    if entry.packaged and module == _COUNTING:
        return CountingModel(folder, OwnVisits if name == "OwnVisits" else Visitors)
    is_habitrank = entry.packaged and module == _HABITRANK
    learns_from_users = name != "HabitRankPretrained"
    if is_habitrank and folder.description.format_version > 1:
        return HabitRankModel(folder, learns_from_users)
    with naming_missing_packages(needed_by):
        from recbole_poi.serving.recbole_scorer import RecBoleModel, weights_fitted_again

    if is_habitrank:  # of other features
        return HabitRankModel(folder, learns_from_users, weights_fitted_again(folder))
    return RecBoleModel(folder, model_class)


class Recommender(Writes):
    """Ready to answer. Threads may share it. With a store, it follows the store's changes until it is closed."""

    def __init__(self, source: Index | LiveIndex, rating_scale: RatingScale = USUAL_SCALE) -> None:
        self._source = source
        self.rating_scale = rating_scale
        self.live = source if isinstance(source, LiveIndex) else None
        self._closing = weakref.finalize(self, self.live.close) if self.live else None

    def close(self) -> None:
        """Stop following the store."""
        if self._closing:
            self._closing()

    def __enter__(self) -> "Recommender":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __repr__(self) -> str:
        index, until = self.index, self.history_until
        words = f"{self.name}, {index.model.training or 'which needs no training'}"
        if self.live:
            words += f". It serves the store {self.live.database.name}: {index.n_checkins:,} check-ins"
            words += f" up to {until:%Y-%m-%d %H:%M} UTC" if until else ""
        advice = " For production, train with --refit=all." if self.fit_on not in (None, "all") else ""
        simulated = " The data is simulated." if self.simulated else ""
        return f"{words}.{simulated}{advice}"

    @property
    def index(self) -> Index:
        """Take it once for a request, since the next may be another."""
        return self._source.index if isinstance(self._source, LiveIndex) else self._source

    @property
    def name(self) -> str:
        return self.index.model.name

    @property
    def users(self) -> list[str]:
        return self.index.mirror.users

    @property
    def simulated(self) -> bool:
        return self.index.simulated

    @property
    def fit_on(self) -> str | None:
        return training.fit_on if (training := self.index.model.training) else None

    @property
    def trained_until(self) -> dt.datetime | None:
        return training.until if (training := self.index.model.training) else None

    @property
    def history_until(self) -> dt.datetime | None:
        return self.index.clock.date(self.index.mirror.latest)

    def recommend(
        self,
        users: OneOrMoreIds | None = None,
        history: Any = None,
        k: int | None = None,
        *,
        scenario: str | None = None,
        interests: str | Iterable[str] | None = None,
        offset: int | None = None,
        task: TaskName | None = None,
        near: Sequence[float] | None = None,
        within_km: float | None = None,
        category: str | Iterable[str] | None = None,
        exclude_category: str | Iterable[str] | None = None,
        tags: str | Iterable[str] | None = None,
        new_only: bool | None = None,
        candidates: OneOrMoreIds | None = None,
        exclude: OneOrMoreIds | None = None,
        at: Moment | None = None,
        open_at: Moment | None = None,
        max_per_category: int | None = None,
        max_per_name: int | None = None,
        columns: str | Mapping[str, str | int] | None = None,
        time_format: str | None = None,
        timezone: str | None = None,
        encoding: str | None = None,
    ) -> "pd.DataFrame":
        """Up to `k` rows (10) for each user, best first, after the first `offset`; by default for everybody.

        A `scenario` (`discover`, `nearby`, `again`) gives a list that an app can show, and defaults for the other
        arguments. Without one, the list is the prediction for the `task`. Each of the `interests` gets a share.

        `history` is a DataFrame or a file of check-ins, read with `columns`, `time_format`, `timezone` and `encoding`
        as `convert` reads one; or a list of POI ids, or of `{"poi": ..., "time": ...}`. It extends a known user's
        stored history. Only check-ins before `at` count. The filters apply before the list is cut, and `near`
        (latitude, longitude) reaches 2 km unless `within_km` says otherwise.

        The result's `attrs` hold `unknown_users`, `unknown_pois` and `notes`. The notes are also logged as warnings,
        without their ids.
        """
        options = {name: value for name, value in locals().items() if name in Options.model_fields}
        reading = {"columns": columns, "time_format": time_format, "timezone": timezone, "encoding": encoding}
        answer = self.ask(users, history, reading, **options)
        batches = list(answer.batches())
        return _frame({name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}, answer.about())

    def ask(self, users: Any, history: Any, reading: Mapping[str, Any], **options: Any) -> Answer:
        """`recommend`, with the lists left in batches."""
        request = checked(_ForUsers, users=users, **{name: each for name, each in options.items() if each is not None})
        index = self.index
        reading = {name: value for name, value in reading.items() if value is not None}
        if reading and history is None:
            raise BadRequest(next(iter(reading)), "it says how to read a history, and none is given.")
        sent = None if history is None else read_sent(history, index.places, index.clock, **reading)
        return Answer(index, request.users, sent, request)

    def similar(self, poi: str | int, k: int = 10, **filters: Any) -> "pd.DataFrame":
        """Places like this one, by group, category, visitors and distance.

        It takes the filters of `recommend`, and a `user` whose dislikes are left out.
        """
        similar = SimilarPlaces(self.index, checked(Similar, poi=poi, k=k, **filters))
        return _frame(similar.columns, similar.about())

    def refresh(self) -> None:
        """Bring all of the store's changes into the crowd now."""
        self._with_a_store().catch_up()
        self._with_a_store().refresh()

    def swap(self, folder: Path, model_class: str | type | None) -> None:
        """Answer with another saved model, once it has answered trial requests. If any fails, the old one stays."""
        saved = SavedFolder(folder)
        model = _model_in(saved, model_class)
        if self.live:
            self.live.refresh(model, warm_up=warm_up)
        else:
            index = Index.of_a_folder(model, self.index.choice, saved)
            warm_up(index)
            self._source = index


def _frame(columns: Columns, about: dict[str, Any]) -> "pd.DataFrame":
    import pandas as pd  # which a server does without

    text = {name: pd.array(columns[name], dtype="str") for name in _TEXT_COLUMNS if name in columns}
    table = pd.DataFrame(columns | text, copy=False)
    table.attrs = about
    for note in about["notes"]:
        log.warning("%s", note.partition(BEFORE_IDS)[0])
    return table

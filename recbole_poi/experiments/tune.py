"""`tune`, as the Python API and the command line call it. Mistakes in names are caught before torch is imported."""

from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from recbole_poi.errors import UserError
from recbole_poi.experiments.run import planned
from recbole_poi.experiments.search_space import space_of
from recbole_poi.settings.plan import Files

if TYPE_CHECKING:
    import pandas as pd

    from recbole_poi.experiments.search import Tuning

_OF_A_RUN_ONLY = ("refit", "save_lists", "save_split")


def tune(
    model: str | type | None = None,
    dataset: "str | pd.DataFrame | None" = None,
    *,
    trials: int = 20,
    storage: str | None = None,
    study: str | None = None,
    search_space: Mapping[str, Any] | str | Path | None = None,
    heartbeat: int = 10,
    output: str | Path | None = None,
    config_files: Files = (),
    **properties: Any,
) -> "Tuning":
    """Search one model's settings on the validation part, until the study has `trials` finished trials.

    Calling it again continues the study, as does calling it elsewhere with the same `storage` URL. A worker shows
    that it is alive every `heartbeat` seconds.
    """
    for name, count in (("trials", trials), ("heartbeat", heartbeat)):
        if not isinstance(count, int) or count < 1:
            raise UserError(f"--{name} must be a whole number from 1, not {count}.")
    if not find_spec("optuna"):
        raise UserError('tune needs Optuna. In the checkout, run: pip install ".[tune]"')
    plan, checkins = planned(model, dataset, config_files, properties | {"counting_models": False})
    if len(plan.models) > 1:
        raise UserError(f"tune takes one model at a time, not {', '.join(each.name for each in plan.models)}.")
    if len(plan.settings.seeds) > 1:
        raise UserError("tune trains each trial with one seed. Give the others to `run`, with best.yaml.")
    for key in _OF_A_RUN_ONLY:
        if getattr(plan.settings, key):
            raise UserError(f"{key} has no use in tune, which scores the validation part only. Give it to `run`.")
    space = space_of(plan.models[0], search_space)
    name = study or f"{plan.models[0].name}-{Path(plan.dataset).name}"
    folder = Path(output).expanduser() if output else Path("runs") / f"tune-{name.replace('/', '-')}"

    from recbole_poi.databases import parse_url
    from recbole_poi.experiments.search import Search

    url = parse_url(storage, "--storage") if storage else None
    return Search(plan, checkins, space).carry_out(name, url, folder, trials, heartbeat)

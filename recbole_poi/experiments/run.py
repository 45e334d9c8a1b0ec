"""`run`, as the Python API and the command line call it. Mistakes in names are caught before torch is imported."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from recbole_poi.data.folders import dataset_folder
from recbole_poi.experiments.output import check_unused
from recbole_poi.results.record import Results
from recbole_poi.settings.plan import Files, Models, Plan, make_plan

if TYPE_CHECKING:
    import pandas as pd


def run(
    model: Models | None = None,
    dataset: "str | pd.DataFrame | None" = None,
    *,
    output: str | Path | None = None,
    config_files: Files = (),
    resume: bool = False,
    **properties: Any,
) -> Results:
    """Train and test every model with every seed, saving each as it finishes.

    `model` is a name, `module:Class` or a class, or several; by default MTPR on `demo`. `dataset` is a name, or a
    DataFrame of check-ins. Any property is a keyword, and `MTPR={"epochs": 5}` sets one for a single model.
    Raises `UserError` for a mistake, and its subclass `ModelsFailed` after the other models have run if some couldn't.
    """
    plan, checkins = planned(model, dataset, config_files, properties)
    folder = Path(output).expanduser() if output else None
    check_unused(folder, resume)
    from recbole_poi.experiments.comparison import compare

    return compare(plan, checkins, folder, resume)


def planned(
    model: Models | None, dataset: Any, config_files: Files, properties: dict[str, Any]
) -> tuple[Plan, "Path | pd.DataFrame"]:
    """Check every key and value; only then find the dataset, which may mean downloading it."""
    if dataset is None or isinstance(dataset, str | int | Path):
        plan = make_plan(model, None if dataset is None else str(dataset), config_files, properties)
        return plan, dataset_folder(plan.dataset, plan.settings)
    return replace(make_plan(model, "checkins", config_files, properties), source=None), dataset

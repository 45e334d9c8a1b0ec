"""`run`, as the Python API and the command line call it. Mistakes in names are caught before torch is imported."""

from pathlib import Path
from typing import Any

from recbole_poi.experiments.output import check_unused
from recbole_poi.experiments.results import Results
from recbole_poi.settings.plan import Files, Models, make_plan


def run(
    model: Models | None = None,
    dataset: str | None = None,
    *,
    output: str | Path | None = None,
    config_files: Files = (),
    resume: bool = False,
    **properties: Any,
) -> Results:
    """Train and test every model with every seed, saving each as it finishes.

    `model` is a name, `module:Class` or a class, or several; by default MTPR on `demo`. Any property is a keyword,
    and `MTPR={"epochs": 5}` sets one for a single model. Raises `UserError` for a mistake, and its subclass
    `ModelsFailed` after the other models have run if some couldn't.
    """
    plan = make_plan(model, dataset, config_files, properties)
    folder = Path(output).expanduser() if output else None
    check_unused(folder, resume)
    from recbole_poi.experiments.comparison import compare

    return compare(plan, folder, resume)

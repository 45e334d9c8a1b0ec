"""`report`: the report of finished runs, written again or for several together. It needs neither data nor torch."""

from collections.abc import Sequence
from pathlib import Path

from recbole_poi.errors import UserError
from recbole_poi.experiments.output import RESULTS, claim, read_json, write_json
from recbole_poi.experiments.results import Results
from recbole_poi.report.joining import join, read_results


def report(runs: Sequence[str | Path], output: str | Path | None = None) -> Results:
    """By default one run's report goes into its own folder, and that of several into a new one under runs/."""
    parts = [read_results(Path(path).expanduser()) for path in runs]
    folder = Path(output).expanduser() if output else None
    in_place = len(parts) == 1 and (folder is None or folder.resolve() == parts[0].output.resolve())
    results = parts[0]
    if not in_place:
        content = join(parts, Path()).content  # refuses before any folder is made
        results = Results(_report_folder(folder), content)

    from recbole_poi.report.paired import with_significance
    from recbole_poi.report.writing import write_report

    results = with_significance(results)
    try:
        if not in_place:  # a run's own results.json is only ever written by the run, which may still be going
            write_json(results.output / RESULTS, results.content)
        write_report(results)
    except OSError as error:
        raise UserError(f"Can't write to {results.output}: {error.strerror}. Choose another --output.") from error
    return results


def _report_folder(folder: Path | None) -> Path:
    if folder and (folder / RESULTS).is_file():
        if "joined_from" not in read_json(folder / RESULTS):
            raise UserError(f"{folder} holds a run, whose {RESULTS} would be lost. Choose another --output.")
        return folder
    return claim(folder, "report", resume=False)

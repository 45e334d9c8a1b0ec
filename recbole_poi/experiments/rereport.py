"""`report`: the report of finished runs, written again or for several together. It needs neither data nor torch."""

from collections.abc import Sequence
from pathlib import Path

from recbole_poi.errors import UserError
from recbole_poi.experiments.output import claim
from recbole_poi.files import read_json, write_json
from recbole_poi.results.joining import join, read_results, with_sources_found
from recbole_poi.results.record import RESULTS, Results


def report(runs: Sequence[str | Path], output: str | Path | None = None, examples: bool | None = None) -> Results:
    """By default one run's report goes into its own folder, and that of several into a new one under runs/."""
    found = [with_sources_found(read_results(Path(path).expanduser())) for path in runs]
    parts, lost = [part for part, _ in found], [source for _, sources in found for source in sources]
    folder = Path(output).expanduser() if output else None
    in_place = len(parts) == 1 and (folder is None or folder.resolve() == parts[0].output.resolve())
    results = parts[0]
    if lost and (in_place or (folder and (folder / RESULTS).exists())):
        raise UserError(
            f"Writing this report again would lose its tests and maps: the run {lost[0]} is no longer there. "
            "Join the runs from where they are now, or choose a new --output."
        )
    if not in_place:
        content = join(parts, Path()).content  # refuses before any folder is made
        results = Results(_report_folder(folder), content)

    from recbole_poi.report.writing import write_report
    from recbole_poi.results.paired import with_significance

    results = with_significance(results if examples is None else results.showing_examples(examples))
    if not in_place:  # a run's own results.json is only ever written by the run, which may still be going
        write_json(results.output / RESULTS, results.content)
    write_report(results)
    return results


def _report_folder(folder: Path | None) -> Path:
    if folder and (folder / RESULTS).is_file():
        if "joined_from" not in read_json(folder / RESULTS):
            raise UserError(f"{folder} holds a run, whose {RESULTS} would be lost. Choose another --output.")
        return folder
    return claim(folder, "report", resume=False)

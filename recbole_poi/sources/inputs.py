"""Sorting the paths that a user gives into check-ins, their companions and a published split."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from recbole_poi.errors import UserError
from recbole_poi.sources.archives import RawFile, expand
from recbole_poi.sources.catalogue import DATASETS
from recbole_poi.sources.layouts import Layout
from recbole_poi.sources.tables import Source
from recbole_poi.sources.upstream import download, pick_upstream

Given: TypeAlias = str | os.PathLike[str] | Source

_COMPANION = re.compile(r"(?i).*(\.(item|user|net|geo|usr|rel)|(poi_coos|poi_categories|social_relations|_edges)\.\w+)")
_ABOUT = re.compile(r"(?i).*(readme|licen[cs]e|data_size).*|.*\.(md|pdf|json|yaml|html|rejected\.csv)")
_MAIN = re.compile(r"(?i).*(\.dyna|(?<!\.train)(?<!\.valid)(?<!\.test)\.inter|_check_?ins\.txt)")


@dataclass(frozen=True)
class Inputs:
    checkins: list[Source]
    flagged: Mapping[str, Source]
    """--pois and --friends."""
    unassigned: list[RawFile]
    """Files listed with the check-ins whose names mark them as companions."""
    split: Mapping[str, Source]
    split_is_extra: bool
    """The split came besides the check-ins, and doesn't hold them."""

    def companion(self, kind: str, layout: Layout) -> Source | None:
        """The table of this kind: given by its flag, listed with the check-ins, or lying beside them."""
        if kind in self.flagged or kind not in layout.companions:
            return self.flagged.get(kind)
        pattern, first = layout.companions[kind].format(".*"), self.checkins[0]
        listed = next((file for file in self.unassigned if re.fullmatch(pattern, file.name, re.IGNORECASE)), None)
        return listed or (layout.companion(kind, first) if isinstance(first, RawFile) else None)


def sort_inputs(
    files: Given | Sequence[Given] | None,
    flagged: Mapping[str, Given | None],
    split: Mapping[str, Given | None],
    folder: Path,
) -> Inputs:
    """Find every file. With none given, a named dataset is downloaded."""
    parts = {part: one_source(given) for part, given in split.items() if given is not None}
    if parts and not {"train", "test"} <= set(parts):
        raise UserError("A published split needs --train and --test. To pool files, list them without a flag.")
    given = [] if files is None else files if isinstance(files, Sequence) and not isinstance(files, str) else [files]
    sources = [one_source(item, folder.name) for item in given]
    if not sources and not parts:
        if folder.name not in DATASETS or not DATASETS[folder.name].downloads:
            raise UserError("Name a file of check-ins, or give --train and --test.")
        sources = [download(folder.name, folder.parent)]

    listed = [source for source in sources if isinstance(source, RawFile)] if len(sources) + len(parts) > 1 else []
    unassigned = [file for file in listed if _COMPANION.fullmatch(file.name)]
    # `convert folder/*` lists a collection's readme too.
    set_aside = unassigned + [file for file in listed if unassigned and _ABOUT.fullmatch(file.name)]
    checkins = [source for source in sources if not isinstance(source, RawFile) or source not in set_aside]
    if not checkins and not parts:
        raise UserError("None of these files holds check-ins: they are POI tables or friendships.")
    _refuse_repeats([*checkins, *parts.values()])
    others = {kind: one_source(given) for kind, given in flagged.items() if given is not None}
    return Inputs(checkins or list(parts.values()), others, unassigned, parts, bool(checkins and parts))


def one_source(given: Given, name: str = "") -> Source:
    """The table that a path stands for. In a folder or archive, that is the only file which can be it."""
    if isinstance(given, RawFile | pd.DataFrame):
        return given
    if not isinstance(given, str | os.PathLike):
        raise UserError(f"Expected a path or a pandas DataFrame, not a {type(given).__name__}.")
    files = expand(os.fspath(given))
    if len(files) == 1:
        return files[0]
    if name in DATASETS and DATASETS[name].member and (upstream := pick_upstream(name, files)):
        return upstream
    tables = [file for file in files if not _COMPANION.fullmatch(file.name) and not _ABOUT.fullmatch(file.name)]
    if any(_COMPANION.fullmatch(file.name) for file in files):
        tables = [file for file in tables if _MAIN.fullmatch(file.name)] or tables
    if len(tables) == 1:
        return tables[0]
    if not tables:
        raise UserError(f"{given} holds no file of check-ins.")
    listed = "".join(f"\n  {file}" for file in tables[:20]) + ("\n  ..." if len(tables) > 20 else "")
    raise UserError(f"{given} holds {len(tables)} files. Name the ones that you mean, by these paths:{listed}")


def _refuse_repeats(sources: Sequence[Source]) -> None:
    seen = set()
    for file in (source for source in sources if isinstance(source, RawFile)):
        if (key := (file.path.resolve(), file.member)) in seen:
            raise UserError(f"{file} is given twice, which would double its check-ins.")
        seen.add(key)

"""Sorting the files that a user names into check-ins and their companions."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from recbole_poi.errors import UserError
from recbole_poi.sources.archives import RawFile, expand
from recbole_poi.sources.catalogue import DATASETS
from recbole_poi.sources.layouts import Layout
from recbole_poi.sources.upstream import pick_upstream

Source = RawFile | pd.DataFrame
Given = str | os.PathLike[str] | Source

_COMPANION = re.compile(r"(?i).*(\.(item|user|net|geo|usr|rel)|(poi_coos|poi_categories|social_relations|_edges)\.\w+)")
_ABOUT = re.compile(r"(?i).*(readme|licen[cs]e|data_size).*|.*\.(md|pdf|json|yaml|html|rejected\.csv)")
_MAIN = re.compile(r"(?i).*(\.dyna|(?<!\.train)(?<!\.valid)(?<!\.test)\.inter|_check_?ins\.txt)")


@dataclass
class Inputs:
    checkins: list[Source] = field(default_factory=list)
    companions: list[RawFile] = field(default_factory=list)
    """Files named outright whose names mark them as companions."""

    def companion(self, kind: str, layout: Layout) -> RawFile | None:
        """The layout's file of this kind: one that was named, else one beside the check-ins."""
        first = self.checkins[0]
        if kind not in layout.companions:
            return None
        pattern = layout.companions[kind].format(".*")
        for file in self.companions:
            if re.fullmatch(pattern, file.name, re.IGNORECASE):
                self.companions.remove(file)
                return file
        return layout.companion(kind, first, first.siblings()) if isinstance(first, RawFile) else None


def as_list(given: Given | Sequence[Given] | None) -> list[Given]:
    if given is None:
        return []
    return list(given) if isinstance(given, Sequence) and not isinstance(given, str) else [given]


def sort_files(given: Sequence[Given], name: str) -> Inputs:
    sources = [one_source(item, name) for item in given]
    if len(sources) == 1:
        return Inputs(sources)
    files = [source for source in sources if isinstance(source, RawFile)]
    companions = [file for file in files if _COMPANION.fullmatch(file.name)]
    if companions:  # As after `convert folder/*`.
        skipped = [file for file in files if _ABOUT.fullmatch(file.name)]
        sources = [
            source for source in sources if not isinstance(source, RawFile) or source not in companions + skipped
        ]
    return Inputs(sources, companions)


def one_source(given: Given, name: str = "") -> Source:
    """The table that a path stands for. In a folder or archive, that is the only file which can be it."""
    if isinstance(given, RawFile | pd.DataFrame):
        return given
    if not isinstance(given, str | os.PathLike):
        raise UserError(f"Expected a path or a pandas DataFrame, not a {type(given).__name__}.")
    files = expand(Path(given))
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


def refuse_repeats(sources: Sequence[Source]) -> None:
    seen = set()
    for file in (source for source in sources if isinstance(source, RawFile)):
        if (key := (file.path.resolve(), file.member)) in seen:
            raise UserError(f"{file} is given twice, which would double its check-ins.")
        seen.add(key)

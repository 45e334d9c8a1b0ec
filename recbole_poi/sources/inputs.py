"""Sorting the paths that a user gives into check-ins, their companions and a published split."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from recbole_poi.core.errors import UserError
from recbole_poi.sources.archives import RawFile, expand
from recbole_poi.sources.layouts import LAYOUTS, PAIRS, Layout
from recbole_poi.sources.public.catalogue import DATASETS, pick_upstream
from recbole_poi.sources.tables import Source
from recbole_poi.sources.tables.parts import Parts, as_parts, is_marker, is_part

Given: TypeAlias = str | os.PathLike[str] | Source

_KNOWN_COMPANIONS = [pattern.format(".*") for layout in (*LAYOUTS, PAIRS) for pattern in layout.companions.values()]
_COMPANION = re.compile("|".join([*_KNOWN_COMPANIONS, r".*(\.user|\.usr|_friendship_new\.txt)"]), re.IGNORECASE)
_ABOUT = re.compile(r"(?i).*(readme|licen[cs]e|data_size|_cities\.).*|.*\.(md|pdf|yaml|html|rejected\.csv)")
_MAIN = re.compile(r"(?i).*(\.dyna|(?<!\.train)(?<!\.valid)(?<!\.test)\.inter|check_?ins\w*\.txt|review\.json)")
_NOT_THE_STEM = r"(?i)^loc-|(_?(total)?check_?ins.*|_?review\.json|(\.(train|valid|test))?\.\w+)$"


@dataclass(frozen=True)
class Inputs:
    checkins: list[Source]
    flagged: Mapping[str, Source] = field(default_factory=dict)
    """--pois and --friends."""
    unassigned: Sequence[RawFile] = ()
    """Files listed with the check-ins whose names mark them as companions."""
    split: Mapping[str, Source] = field(default_factory=dict)
    pair_split: Mapping[str, Source] = field(default_factory=dict)
    """The split again, if it came besides the check-ins and doesn't hold them."""
    pois_are_stored: bool = False
    """The POI table is a store's own places, and no table of the user's."""

    def companions(self, layout: Layout) -> dict[str, Source]:
        """The other tables by kind: given by their flags, listed with the check-ins, or lying beside them."""
        found: dict[str, Source] = {}
        for kind, pattern in layout.companions.items():
            options = [file for file in self.unassigned if re.fullmatch(pattern.format(".*"), file.name, re.IGNORECASE)]
            if isinstance(first := self.checkins[0], RawFile):
                stem = re.sub(_NOT_THE_STEM, "", first.name)
                beside = pattern.format(re.escape(stem if layout.timed else re.sub("(?i)_?train$", "", stem)))
                options += [file for file in first.siblings() if re.fullmatch(beside, file.name, re.IGNORECASE)]
            if options:
                found[kind] = options[0]
        return found | dict(self.flagged)


def sort_inputs(
    files: Sequence[Given], flagged: Mapping[str, Given | None], split: Mapping[str, Given | None], name: str
) -> Inputs:
    parts = {part: one_source(given) for part, given in split.items() if given is not None}
    if parts and not {"train", "test"} <= set(parts):
        raise UserError("A published split needs --train and --test. To pool files, list them without a flag.")
    # `convert export/*` lists the markers and the empty parts of an export too.
    sources = [one_source(given, name) for given in files if len(files) == 1 or not _holds_no_rows(given)]
    if not sources and not parts:
        raise UserError("Name a file of check-ins, or give --train and --test.")

    listed = [source for source in sources if isinstance(source, RawFile)] if len(sources) + len(parts) > 1 else []
    unassigned = [file for file in listed if _COMPANION.fullmatch(file.name)]
    # `convert folder/*` lists a collection's readme too.
    set_aside = unassigned + [file for file in listed if unassigned and _is_about(file, listed)]
    checkins = [source for source in sources if not isinstance(source, RawFile) or source not in set_aside]
    if not checkins and not parts:
        raise UserError("None of these files holds check-ins: they are POI tables or friendships.")
    named = Counter(Path(str(file)).resolve() for source in [*checkins, *parts.values()] for file in files_of(source))
    if twice := [path for path, count in named.items() if count > 1]:
        raise UserError(f"{twice[0]} is given twice, which would double its check-ins.")
    others = {kind: one_source(given) for kind, given in flagged.items() if given is not None}
    return Inputs(checkins or list(parts.values()), others, unassigned, parts, parts if checkins else {})


def files_of(source: Source) -> tuple[RawFile, ...]:
    if isinstance(source, Parts):
        return source.files
    return (source,) if isinstance(source, RawFile) else ()


def _holds_no_rows(given: Given) -> bool:
    if not isinstance(given, str | os.PathLike):
        return False
    path = Path(given)
    return is_marker(path.name) or (is_part(path.name) and path.is_file() and not path.stat().st_size)


def _is_about(file: RawFile, others: Sequence[RawFile]) -> bool:
    """A readme or the like. Among files of another kind, JSON describes them."""
    tables = [other for other in others if not _ABOUT.fullmatch(other.name)]
    return file not in tables or (file.name.endswith(".json") and not all(".json" in other.name for other in tables))


def one_source(given: Given, name: str = "") -> Source:
    """The table that a path stands for. In a folder or archive, that is its parts, or the only file that can be it."""
    if isinstance(given, RawFile | Parts | pd.DataFrame):
        return given
    if not isinstance(given, str | os.PathLike):
        raise UserError(f"Expected a path or a pandas DataFrame, not a {type(given).__name__}.")
    files = expand(os.fspath(given))
    if parts := as_parts(Path(given).expanduser(), [file for file in files if not _ABOUT.fullmatch(file.name)]):
        return parts
    if len(files) == 1:
        return files[0]
    if name in DATASETS and DATASETS[name].member and (upstream := pick_upstream(name, files)):
        return upstream
    files = [file for file in files if not is_marker(file.name)]
    tables = [file for file in files if not _COMPANION.fullmatch(file.name) and not _is_about(file, files)]
    if any(_COMPANION.fullmatch(file.name) for file in files):
        tables = [file for file in tables if _MAIN.fullmatch(file.name)] or tables
    if len(tables) == 1:
        return tables[0]
    if not tables:
        raise UserError(f"{given} holds no file of check-ins.")
    listed = "".join(f"\n  {file}" for file in tables[:20]) + ("\n  ..." if len(tables) > 20 else "")
    raise UserError(f"{given} holds {len(tables)} files. Name the ones that you mean, by these paths:{listed}")

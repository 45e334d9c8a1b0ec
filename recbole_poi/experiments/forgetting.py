"""Taking one person out of a saved model's folder, or out of every model of a run."""

import json
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from recbole_poi.core.errors import Problems, UserError
from recbole_poi.core.files import read_json, whole_folder
from recbole_poi.core.groups import Groups
from recbole_poi.core.privacy import HOMES, PERSONAL_NOTICE, PRIVATE, PrivacyRule
from recbole_poi.data.corpus import Corpus
from recbole_poi.models.interface import hooks_of
from recbole_poi.results.record import EXAMPLES, QUERIES
from recbole_poi.settings.registry import known_model
from recbole_poi.sources.atomic import escape
from recbole_poi.sources.cells import TEXT
from recbole_poi.sources.manifest import file_sha256
from recbole_poi.training.folder import FILES, WEIGHTS, SavedFolder
from recbole_poi.training.saved import read_corpus, write_corpus


def forget_in_folder(folder: Path, user: str, groups: Groups) -> dict[str, Any]:
    """Of a saved model, or of a run. A model that can't be rewritten doesn't keep the person in the others."""
    inside = [path.parent.relative_to(folder) for path in sorted(folder.rglob("model.json"))]
    models = [model for model in inside if not any(part.startswith(".") for part in model.parts)]  # no drafts
    if not models or (folder / "model.json").exists():
        return _forget_in_model(folder, user, groups)
    results = []
    problems = Problems()
    for model in models:
        with problems.noted():
            results.append(_forget_in_model(folder / model, user, groups))
    if problems:
        problems.append(f"The person is erased from the other {len(results)} of the run's {len(models)} models.")
    problems.raise_if_any()
    merged = {name: max(result[name] for result in results) for name in results[0]}
    return merged | {"models": len(models), "not_erased": list(map(str, _other_personal_files(folder)))}


def _other_personal_files(run: Path) -> list[Path]:
    """Saved splits, and reports that show examples. They can be deleted, and written again."""
    documents = (path for path in run.rglob("*") if path.suffix in (".html", ".md", ".tex"))
    personal = [path for path in documents if PERSONAL_NOTICE.encode() in path.read_bytes()]
    return sorted([*{path.parent for path in run.rglob("*.inter")}, *personal])


def _forget_in_model(folder: Path, user: str, groups: Groups) -> dict[str, Any]:
    """The folder is replaced whole or not at all. No model's class is imported on its word."""
    folder = folder.resolve()  # a link to it stays one
    saved = SavedFolder(folder)
    saved.read(WEIGHTS)  # or a damaged file would get a new checksum
    corpus = read_corpus(saved)
    if not len(found := np.flatnonzero(corpus.user_ids == user)):
        return {"forgotten": False, "checkins": 0, "needs_refit": False}
    number = int(found[0])
    description = read_json(folder / "model.json")
    entry = known_model(description["packaged_model"] or "")
    hooks = hooks_of(entry.load_class()) if entry else None
    private_categories = [*HOMES, *(description["settings"].get("private_categories") or ())]
    erased = _personal_places(saved, number, PrivacyRule(private_categories=private_categories, groups=groups))
    pois = _blanked(corpus, erased, keep_coordinates=hooks is None or hooks.learns_pois)
    remaining = replace(_without(corpus, number, erased), pois=pois)
    if not remaining.ends(description["fit_on"]).any():
        raise UserError(f"{folder} was trained on nobody else. Delete the folder.")
    with whole_folder(folder) as draft:
        shutil.copytree(folder, draft, dirs_exist_ok=True)
        write_corpus(draft, remaining)
        _drop_from_details(draft, user, list(corpus.pois["id"][erased]))
        for name, feature in remaining.features.items():
            description["features"][name] = [feature.source, feature.type, feature.tokens]
        description["sha256"] = {name: file_sha256(draft / name) for name in FILES}
        (draft / "model.json").write_text(json.dumps(description, indent=1) + "\n", encoding="utf-8")
    learnt = number < corpus.n_users and (hooks is None or hooks.learns_from_users)
    return {"forgotten": True, "checkins": int(corpus.complete.lengths[number]), "needs_refit": learnt}


def _personal_places(saved: SavedFolder, number: int, privacy: PrivacyRule) -> np.ndarray:
    """[POIs]: those that only this user has visited, if they are private or may be homes."""
    poi = saved.checkins.poi
    theirs = saved.checkins.row == number
    alone = np.isin(np.arange(len(saved.places)), np.setdiff1d(poi[theirs], poi[~theirs]))
    return alone & (privacy.private(saved.places) | privacy.may_be_homes(saved.places))


def _blanked(corpus: Corpus, erased: np.ndarray, keep_coordinates: bool) -> pd.DataFrame:
    """Weights go by the numbers of POIs and categories, so the rows stay. Some also stand on all POIs' coordinates."""
    pois = corpus.pois.copy()
    texts = corpus.categories
    pois.loc[erased, pois.columns.intersection(["id", "name", "opening_hours", "tags"])] = ""
    pois.loc[erased, "visibility"] = PRIVATE
    for text in sorted(set(pois["category"][erased]) - {"", *pois["category"][~erased]}):
        # In its place comes a text that sorts just as it did.
        position = texts.index(text)
        texts = [*texts[:position], f"{texts[position - 1]}\x01", *texts[position + 1 :]]
        pois.loc[pois["category"] == text, "category"] = texts[position]
    if erased.any() and not keep_coordinates:
        for axis, values in zip(("latitude", "longitude"), corpus.coordinates.T, strict=True):
            pois[f"estimated_{axis}"] = np.where(erased, pd.Series(values[~erased]).median(), values)
            pois.loc[erased, axis] = np.nan
    return pois


def _without(corpus: Corpus, number: int, erased: np.ndarray) -> Corpus:
    """Weights go by users' numbers, so this one's stays, with an empty id and nothing else."""
    others = corpus.complete.user != number
    is_other = torch.arange(corpus.n_users) != number
    complete = corpus.complete.select(others)
    features = {}
    for name, feature in corpus.features.items():
        before = corpus.complete.fields[name] if feature.values is None else feature.values
        after = complete.fields[name] if feature.values is None else feature.values.clone()
        if feature.source == "user":
            after[~is_other] = 0
        elif feature.source == "item":
            after[torch.from_numpy(erased[: len(after)])] = 0
        theirs = set(before.unique().tolist()) - {0, *after.unique().tolist()} if feature.tokens else set()
        tokens = [f"[FORGOTTEN {at}]" if at in theirs else token for at, token in enumerate(feature.tokens)]
        features[name] = replace(feature, tokens=tokens, values=None if feature.values is None else after)
    return replace(
        corpus,
        user_ids=np.where(np.arange(len(corpus.user_ids)) == number, "", corpus.user_ids),
        complete=complete,
        kept=corpus.kept[others],
        train_end=corpus.train_end * is_other,
        valid_end=corpus.valid_end * is_other,
        friendships=corpus.friendships[(corpus.friendships != number).all(1)],
        features=features,
    )


def _drop_from_details(folder: Path, user: str, pois: list[str]) -> None:
    """The report's examples, the queries and the saved lists. The sums by user hold neither ids nor places."""
    if (path := folder / EXAMPLES).exists():
        kept = {task: [each for each in some if each["user"] != user] for task, some in read_json(path).items()}
        for example in (each for some in kept.values() for each in some):
            example["recommended"] = [place for place in example["recommended"] if place["id"] not in pois]
        path.write_text(json.dumps(kept), encoding="utf-8")
    if (path := folder / QUERIES).exists():
        queries = pd.read_parquet(path)
        queries.loc[queries["top_poi"].isin(pois), "top_poi"] = ""
        queries[queries["user"] != user].to_parquet(path, index=False)
    for path in folder.glob("lists-*.tsv"):
        lists = pd.read_csv(path, sep="\t", dtype=str, keep_default_na=False)
        theirs = lists["user"].isin(_spellings([user])) | lists["poi"].isin(_spellings(pois))
        lists[~theirs].to_csv(path, sep="\t", index=False, lineterminator="\n")


def _spellings(ids: list[str]) -> list[str]:
    return [*ids, *escape(pd.Series(ids, dtype=TEXT))]

"""Taking one person out of a saved model's folder, or out of every model of a run.

It works on the files alone, so that the light install can erase from the models that it serves.
"""

import io
import json
import shutil
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from safetensors.numpy import save

from recbole_poi.core.errors import Problems, UserError
from recbole_poi.core.files import read_json, whole_folder
from recbole_poi.core.groups import Groups
from recbole_poi.core.privacy import HOMES, PERSONAL_NOTICE, PRIVATE, PrivacyRule
from recbole_poi.results.record import EXAMPLES, QUERIES
from recbole_poi.settings.registry import known_model
from recbole_poi.sources.atomic import escape
from recbole_poi.sources.cells import TEXT
from recbole_poi.sources.manifest import file_sha256
from recbole_poi.training.folder import CHECKINS, FILES, POIS, USERS, WEIGHTS, SavedFolder


class Learning(NamedTuple):
    """What a model's weights hold."""

    learns_pois: bool
    learns_from_users: bool


# As their classes say, which can't be imported without torch.
SERVED_WITHOUT_TORCH = {
    "recbole_poi.models.habitrank:HabitRank": Learning(learns_pois=False, learns_from_users=True),
    "recbole_poi.models.habitrank:HabitRankFinetuned": Learning(learns_pois=False, learns_from_users=True),
    "recbole_poi.models.habitrank:HabitRankPretrained": Learning(learns_pois=False, learns_from_users=False),
    "recbole_poi.models.general.counting:Visitors": Learning(learns_pois=False, learns_from_users=False),
    "recbole_poi.models.general.counting:OwnVisits": Learning(learns_pois=False, learns_from_users=False),
}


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
    checkins = saved.checkins
    if not len(found := np.flatnonzero(saved.users.ids == user)):
        return {"forgotten": False, "checkins": 0, "needs_refit": False}
    number = int(found[0])
    if (saved.crowd.checkins.row == number).all():
        raise UserError(f"{folder} was trained on nobody else. Delete the folder.")
    description = read_json(folder / "model.json")
    learning = _learning_of(description["packaged_model"])
    private_categories = [*HOMES, *(description["settings"].get("private_categories") or ())]
    erased = _personal_places(saved, number, PrivacyRule(private_categories=private_categories, groups=groups))
    with saved.reading():
        pois = pd.read_parquet(io.BytesIO(saved.read(POIS)), "pyarrow")
    arrays = _arrays_without(saved, number, erased)
    description["features"] = _features_without(saved, arrays)
    # Weights go by users' numbers, so this one's stays, with an empty id and nothing else.
    users = pd.DataFrame({"id": np.where(saved.users.ids == user, "", saved.users.ids)})
    with whole_folder(folder) as draft:
        shutil.copytree(folder, draft, dirs_exist_ok=True)
        (draft / CHECKINS).write_bytes(save(arrays))
        users.to_parquet(draft / USERS)
        _blanked(saved, pois, erased, keep_coordinates=learning.learns_pois).to_parquet(draft / POIS)
        _drop_from_details(draft, user, list(pois["id"][erased]))
        description["sha256"] = {name: file_sha256(draft / name) for name in FILES}
        (draft / "model.json").write_text(json.dumps(description, indent=1) + "\n", encoding="utf-8")
    learnt = number < saved.description.dataset.n_users and learning.learns_from_users
    return {"forgotten": True, "checkins": int(checkins.lengths[number]), "needs_refit": learnt}


def _learning_of(packaged_model: str | None) -> Learning:
    entry = known_model(packaged_model or "")
    if entry is None:  # a user's own class, of which we assume the most
        return Learning(learns_pois=True, learns_from_users=True)
    if entry.class_path in SERVED_WITHOUT_TORCH:
        return SERVED_WITHOUT_TORCH[entry.class_path]
    from recbole_poi.models.interface import hooks_of

    hooks = hooks_of(entry.load_class())
    return Learning(hooks.learns_pois, hooks.learns_from_users)


def _personal_places(saved: SavedFolder, number: int, privacy: PrivacyRule) -> np.ndarray:
    """[POIs]: those that only this user has visited, if they are private or may be homes."""
    poi = saved.checkins.poi
    theirs = saved.checkins.row == number
    alone = np.isin(np.arange(len(saved.places)), np.setdiff1d(poi[theirs], poi[~theirs]))
    return alone & (privacy.private(saved.places) | privacy.may_be_homes(saved.places))


def _blanked(saved: SavedFolder, stored: pd.DataFrame, erased: np.ndarray, keep_coordinates: bool) -> pd.DataFrame:
    """Weights go by the numbers of POIs and categories, so the rows stay. Some also stand on all POIs' coordinates."""
    pois = stored.copy() if "visibility" in stored else stored.assign(visibility="")
    texts = sorted({"", *pois["category"].unique(), *saved.description.dataset.further_categories})
    pois.loc[erased, pois.columns.intersection(["id", "name", "opening_hours", "tags"])] = ""
    pois.loc[erased, "visibility"] = PRIVATE
    for text in sorted(set(pois["category"][erased]) - {"", *pois["category"][~erased]}):
        # In its place comes a text that sorts just as it did.
        position = texts.index(text)
        texts = [*texts[:position], f"{texts[position - 1]}\x01", *texts[position + 1 :]]
        pois.loc[pois["category"] == text, "category"] = texts[position]
    if erased.any() and not keep_coordinates:
        for axis in ("latitude", "longitude"):
            values = stored.get(f"estimated_{axis}", stored[axis]).to_numpy(np.float64)
            pois[f"estimated_{axis}"] = np.where(erased, pd.Series(values[~erased]).median(), values)
            pois.loc[erased, axis] = np.nan
    return pois


def _arrays_without(saved: SavedFolder, number: int, erased: np.ndarray) -> dict[str, np.ndarray]:
    """Those of checkins.safetensors, without this user's rows and with zeros for the `erased` places."""
    arrays = dict(saved.arrays)
    others = saved.checkins.row != number
    remaining = saved.checkins.where(others)
    arrays |= {f"field/{name}": column for name, column in remaining.columns.items()}
    arrays["offsets"] = remaining.offsets
    arrays["kept"] = arrays["kept"][others]
    arrays["friendships"] = arrays["friendships"][(arrays["friendships"] != number).all(axis=1)]
    blank_rows = {"train_end": [number], "valid_end": [number]}
    for name, (source, _, _) in saved.description.features.items():
        if source != "inter":
            blank_rows[f"feature/{name}"] = [number] if source == "user" else np.flatnonzero(erased).tolist()
    for name, rows in blank_rows.items():
        arrays[name] = arrays[name].copy()
        arrays[name][np.isin(np.arange(len(arrays[name])), rows)] = 0  # those that the filter removed may have no row
    return arrays


def _features_without(saved: SavedFolder, arrays: dict[str, np.ndarray]) -> dict[str, list[Any]]:
    """As model.json describes them, without the words that none of the remaining `arrays` has."""
    features = {}
    for name, (source, kind, tokens) in saved.description.features.items():
        key = f"field/{name}" if source == "inter" else f"feature/{name}"
        theirs = set(np.setdiff1d(saved.arrays[key], arrays[key]).tolist()) - {0} if tokens else set()
        tokens = [f"[FORGOTTEN {at}]" if at in theirs else token for at, token in enumerate(tokens)]
        features[name] = [source, kind, tokens]
    return features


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

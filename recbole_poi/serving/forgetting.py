"""Taking one person out of a saved model's folder."""

import json
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from recbole_poi.data.corpus import Corpus
from recbole_poi.errors import UserError
from recbole_poi.files import read_json, whole_folder
from recbole_poi.models.interface import hooks_of
from recbole_poi.results.record import EXAMPLES
from recbole_poi.settings.registry import known_model
from recbole_poi.sources.atomic import escape
from recbole_poi.sources.cells import TEXT
from recbole_poi.sources.manifest import file_sha256
from recbole_poi.training.saved import FILES, read_corpus, write_corpus


def forget_in_folder(folder: Path, user: str) -> dict[str, Any]:
    """The folder is replaced whole or not at all. No model's class is imported on its word."""
    folder = folder.resolve()  # a link to it stays one
    corpus = read_corpus(folder)
    if not len(found := np.flatnonzero(corpus.user_ids == user)):
        return {"forgotten": False, "checkins": 0, "needs_refit": False}
    number, description = int(found[0]), read_json(folder / "model.json")
    remaining = _without(corpus, number)
    if not remaining.ends(description["fit_on"]).any():
        raise UserError(f"{folder} was trained on nobody else. Delete the folder.")
    with whole_folder(folder) as draft:
        shutil.copytree(folder, draft, dirs_exist_ok=True)
        write_corpus(draft, remaining)
        _drop_from_details(draft, user)
        for name, feature in remaining.features.items():
            description["features"][name] = [feature.source, feature.type, feature.tokens]
        description["sha256"] = {name: file_sha256(draft / name) for name in FILES}
        (draft / "model.json").write_text(json.dumps(description, indent=1) + "\n", encoding="utf-8")
    entry = known_model(description["packaged_model"] or "")
    learnt = number < corpus.n_users and (entry is None or hooks_of(entry.load_class()).learns_from_users)
    return {"forgotten": True, "checkins": int(corpus.complete.lengths[number]), "needs_refit": learnt}


def _without(corpus: Corpus, number: int) -> Corpus:
    """Weights go by users' numbers, so this one's stays, with an empty id and nothing else."""
    others, is_other = corpus.complete.user != number, torch.arange(corpus.n_users) != number
    complete, features = corpus.complete.select(others), {}
    for name, feature in corpus.features.items():
        before = corpus.complete.fields[name] if feature.values is None else feature.values
        after = complete.fields[name] if feature.values is None else feature.values.clone()
        if feature.source == "user":
            after[~is_other] = 0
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


def _drop_from_details(folder: Path, user: str) -> None:
    """The report's examples and the saved lists. The sums by user hold neither ids nor places."""
    if (path := folder / EXAMPLES).exists():
        kept = {task: [each for each in some if each["user"] != user] for task, some in read_json(path).items()}
        path.write_text(json.dumps(kept), encoding="utf-8")
    for path in folder.glob("lists-*.tsv"):
        lists = pd.read_csv(path, sep="\t", dtype=str, keep_default_na=False)
        theirs = lists["user"].isin([user, *escape(pd.Series([user], dtype=TEXT))])
        lists[~theirs].to_csv(path, sep="\t", index=False, lineterminator="\n")

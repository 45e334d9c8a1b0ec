"""Files for other tools: a model's test lists, and the split."""

from pathlib import Path

import numpy as np
import pandas as pd

from recbole_poi.data.corpus import Corpus
from recbole_poi.evaluation.evaluator import Evaluation
from recbole_poi.sources.atomic import PARTS, CheckinData, escape, write_atomic
from recbole_poi.sources.cells import TEXT, matches
from recbole_poi.sources.manifest import Manifest

_BREAKS_A_ROW = "[\\x00-\\x1f\\x7f\x85\u2028\u2029]"


def write_lists(path: Path, evaluation: Evaluation, corpus: Corpus) -> None:
    queries, lists = evaluation.eval_set.queries, evaluation.lists
    row, place = lists.poi.nonzero().unbind(1)
    table = {
        "user": _on_one_line(corpus.user_ids)[queries.user.cpu()[row].numpy()],
        "position": queries.history.lengths.cpu()[row].numpy(),
        "rank": place.numpy() + 1,
        "poi": _on_one_line(corpus.pois["id"].to_numpy())[lists.poi[row, place].numpy()],
        "score": lists.score[row, place].numpy(),
    }
    pd.DataFrame(table).to_csv(path, sep="\t", index=False, lineterminator="\n")


def _on_one_line(ids: np.ndarray) -> np.ndarray:
    """An id with a control character is written as in atomic files. Others stay as they are."""
    text = pd.Series(ids, dtype=TEXT)
    return np.where(matches(text, _BREAKS_A_ROW), escape(text), ids)


def write_split(folder: Path, corpus: Corpus) -> None:
    """The filtered check-ins as atomic files with .train, .valid and .test parts, for `split: given` or RecBole."""
    timelines, user = corpus.timelines, corpus.timelines.user
    part = (timelines.position >= corpus.train_end[user]).long() + (timelines.position >= corpus.valid_end[user])
    columns = {"timestamp": "time", "utc_offset": "utc_offset", "rating": "rating"}
    checkins = pd.DataFrame(
        {"user": corpus.user_ids[user.numpy()], "poi": corpus.pois["id"].to_numpy()[timelines.poi.numpy()]}
        | {column: timelines.fields[field].numpy() for column, field in columns.items() if field in timelines.fields}
        | {"part": np.array(PARTS)[part.numpy()]}
    )
    pois = corpus.pois.iloc[1 : corpus.n_pois].rename(columns={"id": "poi"}).replace("", None).dropna(axis=1, how="all")
    pairs = corpus.kept_friendships.numpy()
    friends = pd.DataFrame(corpus.user_ids[pairs], columns=["source", "target"]) if len(pairs) else None
    manifest = Manifest(source="saved split", simulated=corpus.simulated, calendar=corpus.calendar, notes=corpus.notes)
    write_atomic(CheckinData(checkins, pois, friends), folder, manifest)

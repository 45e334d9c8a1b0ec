"""Files for other tools: a model's test lists, and the split with its queries."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from recbole_poi.core.files import whole_file
from recbole_poi.core.tasks import TASKS
from recbole_poi.data.corpus import Corpus
from recbole_poi.data.features import decode
from recbole_poi.data.held_out import EvalSet, HeldOut, Part
from recbole_poi.data.queries import Queries
from recbole_poi.evaluation.evaluator import Evaluation
from recbole_poi.experiments.prompts import Prompts
from recbole_poi.settings.schema import RunSettings
from recbole_poi.sources.atomic import PARTS, CheckinData, on_one_line, write_atomic
from recbole_poi.sources.manifest import Manifest


def write_lists(path: Path, evaluation: Evaluation, corpus: Corpus) -> None:
    queries = evaluation.eval_set.queries
    lists = evaluation.lists
    row, place = lists.poi.nonzero().unbind(1)
    table = {
        "user": on_one_line(corpus.user_ids)[queries.user.cpu()[row].numpy()],
        "position": queries.history.lengths.cpu()[row].numpy(),
        "rank": place.numpy() + 1,
        "poi": on_one_line(corpus.pois["id"].to_numpy())[lists.poi[row, place].numpy()],
        "score": lists.score[row, place].numpy(),
    }
    pd.DataFrame(table).to_csv(path, sep="\t", index=False, lineterminator="\n")


def _query_sets(corpus: Corpus, settings: RunSettings) -> Iterator[tuple[str, Part, Queries]]:
    """Each with the name of its files, less the ending."""
    prefixes: dict[Part, str] = {"test": "", "valid": "valid-"}
    for part, prefix in prefixes.items():
        held_out = HeldOut(corpus, part, settings)
        for task in settings.tasks:
            if isinstance(eval_set := held_out.eval_set(TASKS[task], torch.device("cpu")), EvalSet):
                yield f"{prefix}queries-{task}", part, eval_set.queries


def _query_table(queries: Queries, corpus: Corpus, settings: RunSettings) -> bytes:
    """It tells what models are told, and no truth."""
    user = queries.user
    position = queries.history.lengths
    timelines = corpus.timelines
    table = {"user": on_one_line(corpus.user_ids)[user.numpy()], "position": position.numpy()}
    if queries.task.has_target_time and settings.history != "whole":
        first = timelines.offsets[user]
        table["start"] = (timelines.session_start[first + position - 1] - first).numpy()
    if queries.time is not None:
        table["time"] = queries.time.numpy()
    return pd.DataFrame(table).to_csv(sep="\t", index=False, lineterminator="\n").encode()


def _further(corpus: Corpus, source: str, settings: RunSettings) -> dict[str, np.ndarray]:
    """The columns of one file that `load_col` loaded, by their headers."""
    return {
        f"{name}:{each.type}": decode(values, each.type, each.tokens, settings.seq_separator)
        for name, each in corpus.features.items()
        if each.source == source
        for values in [corpus.timelines.fields[name] if each.values is None else each.values]
    }


def write_split(folder: Path, corpus: Corpus, settings: RunSettings) -> None:
    """The filtered check-ins as atomic files with .train, .valid and .test parts, for `split: given` or RecBole."""
    timelines, user = corpus.timelines, corpus.timelines.user
    part = (timelines.position >= corpus.train_end[user]).long() + (timelines.position >= corpus.valid_end[user])
    columns = {"timestamp": "time", "utc_offset": "utc_offset", "rating": "rating"}
    checkins = pd.DataFrame(
        {"user": corpus.user_ids[user.numpy()], "poi": corpus.pois["id"].to_numpy()[timelines.poi.numpy()]}
        | {column: timelines.fields[field].numpy() for column, field in columns.items() if field in timelines.fields}
        | _further(corpus, "inter", settings)
        | {"part": np.array(PARTS)[part.numpy()]}
    )
    pois = corpus.pois.iloc[1 : corpus.n_pois].rename(columns={"id": "poi"}).replace("", None).dropna(axis=1, how="all")
    pois = pois.assign(**{header: values[1:] for header, values in _further(corpus, "item", settings).items()})
    of_users = _further(corpus, "user", settings)
    users = pd.DataFrame({"user": corpus.user_ids[: corpus.n_users]} | of_users)[1:] if of_users else None
    pairs = corpus.kept_friendships.numpy()
    friends = pd.DataFrame(corpus.user_ids[pairs], columns=["source", "target"]) if len(pairs) else None
    manifest = Manifest(
        source="saved split",
        simulated=corpus.simulated,
        calendar=corpus.calendar,
        timed=corpus.timed,
        notes=corpus.notes,
    )
    # The sizes and the order of a model's tables follow from these, and with them what a seed gives.
    manifest.tokens = {name: each.tokens[1:] for name, each in corpus.features.items() if each.source == "inter"}
    manifest.tokens["category"] = corpus.categories[1:]
    query_sets = list(_query_sets(corpus, settings))
    tables = {f"{name}.tsv": _query_table(queries, corpus, settings) for name, _, queries in query_sets}
    write_atomic(CheckinData(checkins, pois, friends, users=users), folder, manifest, tables)
    prompts = Prompts(corpus, settings)
    for name, held_out, queries in query_sets if settings.saved_history else ():
        trained = corpus.ends("valid" if settings.refit == "valid" and held_out == "test" else "train")
        with whole_file(folder / f"{name}.jsonl", private=True) as draft, draft.open("wb") as file:
            file.writelines(line.encode() for line in prompts.lines(queries, trained))

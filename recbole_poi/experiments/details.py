"""What a saved model's folder holds for the report: sums by user, and a few users' lists."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from recbole_poi.data.corpus import Corpus
from recbole_poi.evaluation.evaluator import Evaluation
from recbole_poi.evaluation.slices import sum_by_user
from recbole_poi.results.record import EXAMPLES, SUMS
from recbole_poi.settings.schema import RunSettings, TaskName

_USERS, _LISTED, _MOST_POIS = 4, 10, 100


def write_details(folder: Path, evaluations: dict[TaskName, Evaluation], corpus: Corpus, settings: RunSettings) -> None:
    sums: dict[str, Any] = {
        f"{task}/{name}": values
        for task, evaluation in evaluations.items()
        for name, values in sum_by_user(evaluation, corpus.cold, settings.topk).items()
    }
    np.savez_compressed(folder / SUMS, **sums)
    examples = {task: _examples(evaluation, corpus, settings.sample_seed) for task, evaluation in evaluations.items()}
    (folder / EXAMPLES).write_text(json.dumps(examples), encoding="utf-8")


def _examples(evaluation: Evaluation, corpus: Corpus, seed: int) -> list[dict[str, Any]]:
    """The last query of users drawn at random: the same for every model, and not picked for looking good."""
    eval_set = evaluation.eval_set
    users, sizes = eval_set.queries.user.cpu().unique_consecutive(return_counts=True)
    drawn = torch.from_numpy(np.random.default_rng(seed).permutation(len(users))[:_USERS])
    examples = []
    for user, row in zip(users[drawn].tolist(), (sizes.cumsum(0) - 1)[drawn].tolist(), strict=True):
        history = eval_set.queries.history[row : row + 1]
        listed = evaluation.lists.poi[row, :_LISTED]
        truth = eval_set.truth_poi[eval_set.truth_row == row]
        listed_first = torch.isin(truth, listed).int().argsort(descending=True, stable=True)
        examples.append(
            {
                "user": corpus.user_ids[user],
                "checkins": int(history.lengths),
                "history": _described(history.recent_distinct(_MOST_POIS)[0][0], corpus),
                "recommended": _described(listed[listed > 0], corpus),
                "truth": _described(truth[listed_first][:_MOST_POIS], corpus),
            }
        )
    return examples


def _described(pois: Tensor, corpus: Corpus) -> list[dict[str, Any]]:
    rows = corpus.pois.iloc[pois.tolist()]
    return rows.astype(object).where(rows.notna(), None).to_dict("records")

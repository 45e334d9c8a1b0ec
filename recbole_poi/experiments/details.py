"""What a saved model's folder holds for the report: sums by user, and a few users' lists."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from recbole_poi.data.corpus import Corpus
from recbole_poi.evaluation.examiner import Outcome
from recbole_poi.evaluation.slices import sum_by_user
from recbole_poi.experiments.output import EXAMPLES, SUMS
from recbole_poi.settings.schema import RunSettings, Task

_USERS, _LISTED, _MOST_POIS = 4, 10, 100


def write_details(folder: Path, outcomes: dict[Task, Outcome], corpus: Corpus, settings: RunSettings) -> None:
    sums: dict[str, Any] = {
        f"{task}/{name}": values
        for task, outcome in outcomes.items()
        for name, values in sum_by_user(outcome, corpus.cold, settings.topk).items()
    }
    np.savez_compressed(folder / SUMS, **sums)
    examples = {task: _examples(outcome, corpus, settings.sample_seed) for task, outcome in outcomes.items()}
    (folder / EXAMPLES).write_text(json.dumps(examples), encoding="utf-8")


def _examples(outcome: Outcome, corpus: Corpus, seed: int) -> list[dict[str, Any]]:
    """The last query of users drawn at random: the same for every model, and not picked for looking good."""
    exam = outcome.exam
    users, sizes = exam.queries.user.cpu().unique_consecutive(return_counts=True)
    drawn = torch.from_numpy(np.random.default_rng(seed).permutation(len(users))[:_USERS])
    examples = []
    for user, row in zip(users[drawn].tolist(), (sizes.cumsum(0) - 1)[drawn].tolist(), strict=True):
        history = exam.queries.history[row : row + 1]
        listed = outcome.lists.poi[row, :_LISTED]
        truth = exam.truth_poi[exam.truth_row == row]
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

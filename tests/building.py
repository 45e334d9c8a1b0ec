"""Short ways to a corpus, a model or a fit."""

from pathlib import Path

import torch

from recbole_poi.data.prepare import prepare
from recbole_poi.data.queries import Queries
from recbole_poi.experiments.trial import Exams, fit
from recbole_poi.settings.files import PROPERTIES, read_properties
from recbole_poi.settings.plan import make_plan
from recbole_poi.training.build import build_trainer

CPU = torch.device("cpu")
MODELS = sorted(path.stem for path in (PROPERTIES / "model").glob("*.yaml"))
LIFTED = {"min_visitors": 0, "private_categories": []}  # the privacy rule


def quick(model):
    """Settings with which the model learns the planted city in a second or two. models/quick/NAME.yaml amends them."""
    path = Path(__file__).parent / "models" / "quick" / f"{model}.yaml"
    usual = {"epochs": 6, "eval_step": 2, "train_batch_size": 128, "learning_rate": 0.02}
    return {model: usual | (read_properties(path) if path.exists() else {})}


def planned(model="OwnVisits", *, dataset, config_files=(), **properties):
    """The plan and its exams."""
    plan = make_plan(model, dataset, config_files, {"counting_models": False} | properties)
    return plan, Exams(prepare(plan.folder, plan.settings), plan.settings)


def untrained(model, **properties):
    """A trainer, whose `model`, `dataset`, `loader` and `ranker` are ready for a hand-worked case."""
    plan, exams = planned(model, **properties)
    return build_trainer(plan.models[0], plan.settings, 2020, exams.corpus)


def trained(model, **properties):
    plan, exams = planned(model, **properties)
    return fit(plan.models[0], 2020, exams), exams


def training_queries(trainer, task="future"):
    """One query per user, whose history is their training part."""
    users = torch.arange(1, trainer.dataset.user_num, device=trainer.config["device"])
    return Queries(task, users, trainer.dataset.timelines.to(users.device).histories(users))

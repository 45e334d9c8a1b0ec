"""RecBole's recipe, under our protocol. docs/plugin.md shows it, and `run` and `tune` are loops round it."""

from typing import Any

import pandas as pd
from recbole.utils import ModelType

from recbole_poi.core.errors import UserError
from recbole_poi.core.tasks import FitOn
from recbole_poi.data.corpus import Corpus
from recbole_poi.data.dataset import POIDataset
from recbole_poi.data.folders import dataset_folder
from recbole_poi.data.loaders import EvalLoader, TrainLoader
from recbole_poi.data.prepare import prepare
from recbole_poi.models.interface import hooks_of
from recbole_poi.settings.config import Config
from recbole_poi.training.adversarial import AdversarialTrainer
from recbole_poi.training.building import entry_of, fitting_of, get_model
from recbole_poi.training.finetuning import FinetuningTrainer
from recbole_poi.training.trainer import DirectTrainer, POITrainer

_TRAINERS = {"gradient": POITrainer, "adversarial": AdversarialTrainer, "direct": DirectTrainer}


def create_dataset(config: Config, checkins: pd.DataFrame | Corpus | None = None) -> POIDataset:
    """From the dataset that the config names, or from a DataFrame, which is read as `convert` reads one."""
    if not isinstance(config, Config):
        raise UserError("recbole_poi's create_dataset takes recbole_poi's Config, not RecBole's.")
    settings = config.run_settings
    if not isinstance(checkins, Corpus):
        checkins = prepare(dataset_folder(config["dataset"], settings) if checkins is None else checkins, settings)
    config["split"], config["dataset"] = checkins.split, checkins.name
    return POIDataset(config, checkins)


def data_preparation(
    config: Config, dataset: POIDataset, fit_on: FitOn = "train"
) -> tuple[TrainLoader, EvalLoader, EvalLoader]:
    """The loaders of the training, validation and test parts."""
    train, valid, test = dataset.build(fit_on)
    assert dataset.corpus is not None
    check_against_data(config, dataset.corpus)
    hooks = hooks_of(get_model(config["model"]))
    rows = "user" if fitting_of(config.plan.entry) == "direct" else hooks.training_rows
    train_data = TrainLoader(config, train, rows, hooks.uses_labels, dataset.corpus, fit_on)
    return train_data, EvalLoader(config, valid, "valid", train_data), EvalLoader(config, test, "test", train_data)


def get_trainer(model_type: ModelType, model_name: Any) -> type[POITrainer]:
    entry = entry_of(model_name)
    return FinetuningTrainer if hooks_of(entry.load_class()).finetunes else _TRAINERS[fitting_of(entry)]


def check_against_data(config: Config, corpus: Corpus) -> None:
    if config["MODEL_TYPE"] == ModelType.SEQUENTIAL and not corpus.timed:
        raise UserError(
            f"{config['model']} needs the order of each user's check-ins, and {corpus.name} has no times. "
            "Choose a model that isn't sequential, such as HabitRank, SGANet or LightGCN."
        )
    if (longest := max(config["topk"])) > corpus.n_pois - 1:
        raise UserError(f"topk asks for {longest} POIs, and {corpus.name} has only {corpus.n_pois - 1}. Lower --topk.")
    by_distance = any(config.valid_metrics[task].startswith("distance@") for task in config["tasks"])
    if by_distance and corpus.places().coordinates is None:
        raise UserError(f"valid_metric distance needs coordinates for every POI, and {corpus.name} lacks some.")
    by_diversity = any(config.valid_metrics[task].startswith("diversity@") for task in config["tasks"])
    if by_diversity and not corpus.places().category.any():
        raise UserError(f"valid_metric diversity needs categories, and {corpus.name} has none.")

"""The RecBole `Config` that a model is built with."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import torch
from recbole.config import Config
from recbole.data.transform import construct_transform
from recbole.utils import EvaluatorType, InputType, ModelType

from recbole_poi import processes
from recbole_poi.errors import UserError
from recbole_poi.settings.files import read_properties, recbole_properties

_NO_NEGATIVES = {"distribution": "none", "sample_num": 0, "alpha": 1.0, "dynamic": False, "candidate_num": 0}


@cache
def _recbole_defaults() -> dict[str, Any]:
    folder = recbole_properties()
    return read_properties(folder / "overall.yaml") | read_properties(folder / "dataset" / "sample.yaml")


class POIConfig(Config):
    """Made from values that are already checked.

    RecBole's constructor is left out: it reads `sys.argv`, passes text to `eval`, writes into numpy, and overwrites
    CUDA_VISIBLE_DEVICES.
    """

    def __init__(self, name: str, model_class: Any, dataset: str, values: Mapping[str, Any]) -> None:
        self._init_parameters_category()
        self.model, self.model_class, self.dataset = name, model_class, dataset
        self.keys_read: set[str] = set()
        settings = self.final_config_dict = _recbole_defaults() | dict(values)
        by_loss = InputType.PAIRWISE if settings.get("loss_type") == "BPR" else InputType.POINTWISE
        settings.update(
            model=name,
            dataset=dataset,
            device=_device(settings["use_gpu"], settings["gpu_id"]),
            single_spec=True,  # RecBole's own multi-process set-up stays off; the trainer has ours
            eval_type=EvaluatorType.RANKING,
            MODEL_TYPE=model_class.type,
            MODEL_INPUT_TYPE=getattr(model_class, "input_type", by_loss),
        )
        if settings["repeatable"] is None:
            settings["repeatable"] = model_class.type == ModelType.SEQUENTIAL
        pointwise = settings["MODEL_INPUT_TYPE"] == InputType.POINTWISE
        # A softmax over all POIs would take sampled negatives for targets.
        labelled = getattr(model_class, "uses_labels", model_class.type == ModelType.GENERAL)
        if not settings["train_neg_sample_args"] or (pointwise and not labelled):
            settings["train_neg_sample_args"] = _NO_NEGATIVES
        construct_transform(self)  # it adds the names of its fields, which the model reads

    def __getitem__(self, key: str) -> Any:
        self.keys_read.add(key)
        return super().__getitem__(key)

    def __getattr__(self, key: str) -> Any:
        value = super().__getattr__(key)
        self.keys_read.add(key)
        return value


def _device(use_gpu: bool, gpu_id: str) -> torch.device:
    if not (use_gpu and gpu_id and torch.cuda.is_available()):
        return torch.device("cpu")
    ids, here = [int(number) for number in gpu_id.split(",")], processes.local_rank()
    # One id and several processes: they take the GPUs from that one on.
    index = ids[here] if here < len(ids) else ids[-1] + here - len(ids) + 1
    if index >= torch.cuda.device_count():
        raise UserError(f"gpu_id asks for GPU {index}, and this machine shows {torch.cuda.device_count()}.")
    torch.cuda.set_device(index)
    return torch.device("cuda", index)

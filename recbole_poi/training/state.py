"""A model's weights, taken out and put back."""

from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import save_file
from torch import Tensor, nn

from recbole_poi.models.interface import forget_caches

State = dict[str, Tensor]


def write_tensors(tensors: State, path: Path, metadata: dict[str, str] | None = None) -> None:
    try:
        save_file(tensors, path, metadata)
    except SafetensorError as error:  # which is how it reports a full disk
        raise OSError(str(error).rpartition("I/O error: ")[2]) from error


def snapshot(model: nn.Module) -> State:
    return {name: values.detach().to("cpu", copy=True).contiguous() for name, values in model.state_dict().items()}


def restore(model: nn.Module, state: State) -> None:
    for name, buffer in model.named_buffers():
        # What a model fits without gradients may take any size.
        if name in state and state[name].shape != buffer.shape:
            owner, _, attribute = name.rpartition(".")
            setattr(model.get_submodule(owner), attribute, buffer.new_empty(state[name].shape))
    model.load_state_dict(state)
    forget_caches(model)

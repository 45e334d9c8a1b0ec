"""A device that is the CPU underneath, but refuses what CUDA refuses: mixing its tensors with the CPU's."""

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

DEVICE = torch.device("cpu", 1)

# These read only the shape of their other tensor, or may take it from anywhere.
_ANY_DEVICE = {
    "copy_",
    "view_as",
    "reshape_as",
    "expand_as",
    "is_same_size",
    "new_tensor",
    "_has_compatible_shallow_copy_type",
}
_TAKE_LENGTHS = {"_pack_padded_sequence", "_pad_packed_sequence", "tensor_split", "gru", "lstm"}  # from the CPU
_INDEXING = {"__getitem__", "__setitem__", "index_put_", "index_put"}
_SPARSE_PRODUCTS = {"_sparse_mm", "mm", "matmul", "spmm", "addmm", "__matmul__", "sparse_sampled_addmm"}


def _carrier(tensor):
    """The storage, so that views and parameters made of a tensor are where it is."""
    return tensor.untyped_storage() if tensor.layout == torch.strided else tensor


def is_on_device(tensor):
    with torch._C.DisableTorchFunction():
        return getattr(_carrier(tensor), "on_pretend_device", False)


def _tensors(value):
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, torch.Tensor)]


def _placed(tensor, on_device, given):
    """A result on the wanted side. One that shares its memory with an input from the other side is copied."""
    if not isinstance(tensor, torch.Tensor) or is_on_device(tensor) == on_device:
        return tensor
    if not on_device or any(_carrier(tensor) is _carrier(each) for each in given):
        tensor = tensor.clone()
    _carrier(tensor).on_pretend_device = on_device
    return tensor


def _named_device(name, args, kwargs):
    """Whether the call asks for the device, for the CPU, or for neither (None)."""
    if name == "cpu":
        return False
    for each in [kwargs.get("device"), *(args[1:2] if name in ("to", "type_as") else ())]:
        if isinstance(each, torch.Tensor):
            return is_on_device(each)
        if isinstance(each, str | torch.device):
            return torch.device(each) == DEVICE
    return None


class PretendGPU(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, getattr(function, "__name__", "")
        if name in ("__get__", "__set__"):
            return self._attribute(function, args)
        given, named = _tensors((args, kwargs)), _named_device(name, args, kwargs)
        here = any(map(is_on_device, given)) if named is None else named
        if named is None:
            self._check(name, args, kwargs, given)
        if here and isinstance(kwargs.get("generator"), torch.Generator):
            raise RuntimeError(f"{name} was given a generator of the CPU")
        result = function(*args, **kwargs)
        if name in _ANY_DEVICE and named is None:
            here = is_on_device(args[0])
        if name in ("_pack_padded_sequence", "_pad_packed_sequence"):
            return _placed(result[0], here, given), result[1]
        if not (here or named is not None) or not _tensors(result):
            return result
        return tree_map(lambda each: _placed(each, here, given), result)

    @staticmethod
    def _attribute(function, args):
        result, name = function(*args), function.__self__.__name__
        if function.__name__ == "__set__" or not is_on_device(args[0]):
            return result
        if isinstance(result, torch.Tensor):  # such as a gradient, which autograd made out of our sight
            _carrier(result).on_pretend_device = True
        return {"device": DEVICE, "is_cpu": False}.get(name, result)

    @staticmethod
    def _check(name, args, kwargs, given):
        if not any(map(is_on_device, given)) or name in _ANY_DEVICE:
            return
        if name in ("numpy", "__array__"):
            raise TypeError("can't convert a tensor of the device to numpy")
        if (
            name in _SPARSE_PRODUCTS
            and torch.is_autocast_enabled("cpu")
            and any(t.layout != torch.strided for t in given)
        ):
            raise RuntimeError(f"{name} of a sparse matrix isn't implemented under autocast")
        free = []
        if name in _INDEXING and is_on_device(args[0]):
            free = _tensors(args[1])  # indices may lie on the CPU, and so may the source of a plain copy
            free += _tensors(args[2:]) if name == "__setitem__" and not free else []
        elif (
            name in _TAKE_LENGTHS
            and len(args) > 1
            and isinstance(args[1], torch.Tensor)
            and not args[1].is_floating_point()
        ):
            if is_on_device(args[1]):
                raise RuntimeError(f"{name} needs its lengths on the CPU")
            free = [args[1]]
        elif name == "__setitem__" and not _tensors(args[1]):
            return
        if any(each.dim() and not is_on_device(each) and not any(each is other for other in free) for each in given):
            raise RuntimeError(f"{name} mixes tensors of the device and of the CPU")

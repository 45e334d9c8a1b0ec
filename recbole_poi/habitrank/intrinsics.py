"""Stand-ins for numpy in the compiled loops. Numba would compile its own anew for each type, and in each process."""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.arrayobj import _empty_nd_impl


def _zeros(_: Any, shape: Any, kind: Any) -> Any:
    """`np.zeros`."""
    has_axes = isinstance(shape, types.BaseTuple)
    axes = list(shape) if has_axes else [shape]
    result = types.Array(kind.dtype, len(axes), "C")

    def generate(context: Any, builder: Any, _: Any, given: Any) -> Any:
        sizes = cgutils.unpack_tuple(builder, given[0]) if has_axes else [given[0]]
        sizes = [context.cast(builder, size, axis, types.intp) for size, axis in zip(sizes, axes, strict=True)]
        array = _empty_nd_impl(context, builder, result, sizes)
        cgutils.memset(builder, array.data, builder.mul(array.itemsize, array.nitems), 0)
        return array._getvalue()

    return result(shape, kind), generate


def _as_floats(_: Any, row: types.Record) -> Any:
    """A row of features, to be indexed by position, as `view` would give it."""
    pointer = types.CPointer(types.float32)

    def generate(context: Any, builder: Any, _: Any, given: Any) -> Any:
        return builder.bitcast(given[0], context.get_value_type(pointer))

    return pointer(row), generate


zeros: Any = intrinsic(_zeros)
as_floats: Any = intrinsic(_as_floats)

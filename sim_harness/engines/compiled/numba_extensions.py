# mypy: allow-untyped-decorators
"""Numba is taught here the few things that the compiled engine needs and that it lacks."""

import operator
from typing import Any

import numpy as np
from numba import types
from numba.core.datamodel.models import NestedArrayModel
from numba.cpython.unsafe.numbers import leading_zeros
from numba.extending import intrinsic, lower_builtin, overload_method, register_model


@intrinsic
def pointer_to(_: Any, address: Any, record: Any) -> Any:
    """Cast an address to a pointer to a record. Unlike `ndarray.view`, this allows enums, and counts no references."""
    pointer = types.CPointer(record.instance_type)

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(pointer))

    return pointer(address, record), generate


@intrinsic
def borrowed(_: Any, arrays: Any) -> Any:
    """Return a tuple's arrays as views that do not keep them alive. Numba would else count references at each use."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        views = []
        for index, kind in enumerate(arrays):
            view = context.make_array(kind)(context, builder, builder.extract_value(arguments[0], index))
            view.meminfo = view.meminfo.type(None)
            views.append(view._getvalue())
        return context.make_tuple(builder, arrays, views)

    return arrays(arrays), generate


@overload_method(types.Integer, "bit_length", strict=False)
def _bit_length(number: Any) -> Any:
    return lambda number: 64 - leading_zeros(abs(np.int64(number)))


class ForwardNumbers(types.NestedArray):  # type: ignore[misc]
    """This is a field of Numbers that is never indexed from its end. Allowing for that costs `signpost` a sixth."""


def _take_indexes_as_unsigned(operation: Any, *value_types: Any) -> None:
    @lower_builtin(operation, ForwardNumbers, types.Integer, *value_types)
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        numbers, index, *values = signature.args
        plain = signature.return_type(types.NestedArray(numbers.dtype, numbers.shape), types.uintp, *values)
        unsigned = context.cast(builder, arguments[1], index, types.uintp)
        return context.get_function(operation, plain)(builder, [arguments[0], unsigned, *arguments[2:]])


register_model(ForwardNumbers)(NestedArrayModel)
_take_indexes_as_unsigned(operator.getitem)
_take_indexes_as_unsigned(operator.setitem, types.Any)

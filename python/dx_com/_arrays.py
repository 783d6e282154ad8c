"""Arrays and tensors of any library, as the simulator takes them."""

import sys
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dx_com.errors import InputError, _message

Array: TypeAlias = NDArray[Any]

# By the library's names for them.
TYPES: dict[str, np.dtype[Any]] = {
    "f32": np.dtype(np.float32),
    "u8": np.dtype(np.uint8),
    "i8": np.dtype(np.int8),
    "i16": np.dtype(np.int16),
    "i32": np.dtype(np.int32),
    "i64": np.dtype(np.int64),
    "bool": np.dtype(np.bool_),
}
_NATIVE = frozenset(TYPES.values())


def as_array(value: Any) -> Array:
    """Shares the memory where it can."""
    if isinstance(value, np.ndarray):
        return value
    torch = sys.modules.get("torch")
    if torch and isinstance(value, torch.Tensor):
        # NumPy has no bfloat16.
        value = (value.float() if value.dtype == torch.bfloat16 else value).numpy(force=True)
    return np.asarray(value)


def as_input(value: Any, name: str) -> Array:
    """Copies only an array whose type or strides the simulator cannot read."""
    array = as_array(value)
    if array.dtype not in _NATIVE:
        if array.dtype.kind not in "fiub":
            cause = f"it is a {type(value).__name__} of {array.dtype}"
            raise InputError(_message(f"input '{name}' is not an array of numbers", cause))
        return array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
    return array if array.flags.aligned and min(array.strides, default=0) >= 0 else array.copy()

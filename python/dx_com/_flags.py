"""Keywords become the command line's flags, so that both have one meaning and one set of errors."""

import logging
import os
from collections.abc import Mapping, Sequence
from typing import TypeAlias

StrPath: TypeAlias = str | os.PathLike[str]
Shapes: TypeAlias = Mapping[str, Sequence[int]]

logger = logging.getLogger("dx_com")


def _text(value: object) -> str:
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, list | tuple | set):
        return ",".join(map(_text, value))
    return str(value)


def words(**flags: object) -> list[str]:
    """Leaves out those that are None or False."""
    given = {name: it for name, it in flags.items() if it is not None and it is not False}
    return [f"--{name}={_text(value)}" for name, value in given.items()]


def shape_entries(shapes: Shapes) -> list[str]:
    """For --input_shape. A scalar has no size to fix."""
    return [f"{name}={'x'.join(map(str, shape))}" for name, shape in shapes.items() if len(shape)]

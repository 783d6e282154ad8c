"""The kernel that is being traced, and the line of its author that is running."""

import sys
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dx_com import _core
from dx_com._tensor import Encoding, Tensor
from dx_com.errors import Error, KernelError


@dataclass
class Trace:
    builder: _core.Builder
    #: What the caller wants of the output, in place of the kernel's own choice.
    encoding: Encoding | None
    shape: tuple[int, ...] | None = None
    output: Tensor | None = None


_current: ContextVar[Trace] = ContextVar("trace")


def _is_ours(names: Mapping[str, Any]) -> bool:
    return names.get("__package__") == "dx_com"


def current() -> Trace:
    """Its next ops come from the nearest line outside this package."""
    if (trace := _current.get(None)) is None:
        raise KernelError("this works only inside a @dx_com.kernel")
    frame = sys._getframe(1)
    while frame.f_back and _is_ours(frame.f_globals):
        frame = frame.f_back
    trace.builder.set_line(frame.f_code.co_filename, frame.f_lineno)
    return trace


def run(
    trace: Trace, function: Callable[..., Any], inputs: Sequence[Tensor], options: Mapping[str, Any]
) -> Tensor:
    """Gives the output. An error starts with the author's line."""
    token = _current.set(trace)
    try:
        function(*inputs, **options)
    except Error as error:
        steps = traceback.walk_tb(error.__traceback__)
        frame, line = [step for step in steps if not _is_ours(step[0].f_globals)][-1]
        place = f"{Path(frame.f_code.co_filename).name}:{line}"
        raise KernelError(f"{place}: {error}").with_traceback(error.__traceback__) from None
    finally:
        _current.reset(token)
    if trace.output is None:
        raise KernelError(f"the kernel '{function.__name__}' does not call npu.output")
    return trace.output

"""What the package raises. Each message is the one that the command line gives."""

from types import TracebackType


class Error(Exception):
    """A failure that you can act on. Its text says what went wrong, why, and what to do."""


class UsageError(Error, ValueError):
    """An argument has a value that it cannot have, or contradicts another."""


class ConfigError(Error):
    """A config cannot be read, or is wrong."""


class CompileError(Error):
    """A model cannot be read, exported, calibrated or compiled."""


class ProgramError(Error):
    """A program's file is missing, damaged or replaced."""


class InputError(Error, ValueError):
    """Samples, labels or a reference model do not fit."""


class KernelError(Error):
    """A kernel asks for what the NPU cannot do. Its text starts with the line that asks."""


class AccuracyWarning(UserWarning):
    """A program was compiled, but its results are in doubt."""


class _Raising:
    """Gives its kind to a plain Error from the library. A generator would slow each `run`."""

    def __init__(self, kind: type[Error]) -> None:
        self.kind = kind

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, _: TracebackType | None) -> None:
        if kind is Error:
            raise self.kind(str(error)) from None


def _message(summary: str, cause: str = "", fix: str = "") -> str:
    lines = [f"  {label}: {text}" for label, text in [("cause", cause), ("fix", fix)] if text]
    return "\n".join([summary, *lines])

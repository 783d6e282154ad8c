"""An open compiler toolchain for edge NPUs: compile a model, then run, validate and profile it."""

from dx_com import ir, layout, npu
from dx_com._compile import compile
from dx_com._core import version as __version__
from dx_com._kernel import Kernel, KernelOp, KernelRun, kernel
from dx_com._program import Port, Program
from dx_com._reports import Profile, Report
from dx_com._session import InferenceSession, NodeArg
from dx_com._sweep import Model, sweep
from dx_com._sweep_table import SweepTable
from dx_com.errors import (
    AccuracyWarning,
    CompileError,
    ConfigError,
    Error,
    InputError,
    KernelError,
    ProgramError,
    UsageError,
)

__all__ = [
    "AccuracyWarning",
    "CompileError",
    "ConfigError",
    "Error",
    "InferenceSession",
    "InputError",
    "Kernel",
    "KernelError",
    "KernelOp",
    "KernelRun",
    "Model",
    "NodeArg",
    "Port",
    "Profile",
    "Program",
    "ProgramError",
    "Report",
    "SweepTable",
    "UsageError",
    "__version__",
    "compile",
    "ir",
    "kernel",
    "layout",
    "npu",
    "sweep",
]

"""Starts the wheel's programs, from outside the package, whose import would slow each start."""

import os
import signal
import sys


def _start(name: str) -> None:
    program = os.path.join(os.path.dirname(__file__), "dx_com", "bin", name)
    # Python ignores it, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(program, [name, *sys.argv[1:]])


def dx_com() -> None:
    _start("dx_com")


def dx_opt() -> None:
    _start("dx-opt")

"""What pip calls to build from source. The work is that of `./dev package`."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path


class UnsupportedOperation(Exception):
    pass


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    version = f"{sys.version_info.major}.{sys.version_info.minor}"
    with tempfile.TemporaryDirectory() as folder:
        command = ["bash", "dev", "package", folder]
        subprocess.run(command, check=True, env=os.environ | {"DX_COM_PYTHON": version})
        [wheel] = Path(folder).glob("*.whl")
        shutil.move(wheel, Path(wheel_directory) / wheel.name)
    return wheel.name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    raise UnsupportedOperation("the source is the Git repository")

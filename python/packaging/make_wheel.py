"""Builds the wheel, with its libraries in it. `./dev package` runs this in its environments."""

import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from runtimes import make_private
from scikit_build_core.build import build_wheel

ENVIRONMENT = Path(os.environ["DX_ENV"])
# Their code is compiled into the binaries.
COMPILED_IN = {"eigen", "indicators", "llvmdev", "mlir", "nanobind", "nlohmann_json", "plotly"}


def run(*words: str | Path) -> None:
    subprocess.run([sys.executable, "-E", "-m", *words], check=True)


def libraries_of(binary: Path) -> set[Path]:
    """Those of the environment that it loads."""
    listing = subprocess.run(["ldd", binary], check=True, capture_output=True, text=True).stdout
    paths = {Path(os.path.normpath(path)) for path in re.findall(r"=> (.+) \(0x", listing)}
    return {path for path in paths if path.is_relative_to(ENVIRONMENT)}


def add_licences(libraries: set[Path], folder: Path) -> None:
    files = {str(path.resolve().relative_to(ENVIRONMENT)) for path in libraries}
    for record in (ENVIRONMENT / "conda-meta").glob("*.json"):
        package = json.loads(record.read_text())
        if package["name"] in COMPILED_IN or files & set(package["files"]):
            own = folder / package["name"]
            own.mkdir(parents=True)
            about = {key: package.get(key) for key in ["name", "version", "license"]}
            (own / "about.json").write_text(json.dumps(about) + "\n")
            texts = Path(package["extracted_package_dir"]) / "info/licenses"
            if texts.is_dir():
                shutil.copytree(texts, own, dirs_exist_ok=True)


def prepare(package: Path, staged: Path) -> None:
    """Copies the libraries to where auditwheel will find them, all on private runtimes."""
    binaries = [*package.glob("*.so"), *package.glob("bin/*")]
    libraries = set().union(*map(libraries_of, binaries))
    add_licences(libraries, package / "licenses")
    staged.mkdir()
    for file in [*binaries, *(Path(shutil.copy(path, staged)) for path in libraries)]:
        subprocess.run([os.environ["CC"].removesuffix("gcc") + "strip", file], check=True)
        make_private(file, staged)


def main(destination: str) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run("wheel", "unpack", folder / build_wheel(name), "--dest", folder / "unpacked")
        [contents] = (folder / "unpacked").iterdir()
        prepare(contents / "dx_com", folder / "libraries")
        run("wheel", "pack", contents, "--dest-dir", folder / "unpacked")
        [wheel] = (folder / "unpacked").glob("*.whl")
        tag = f"manylinux_2_28_{platform.machine()}"
        run("auditwheel", "repair", wheel, "--plat", tag, "--only-plat", "--wheel-dir", destination)


if __name__ == "__main__":
    main(sys.argv[1])

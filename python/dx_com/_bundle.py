"""A sweep's files as bytes, since its workers may share no disk with the caller."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dx_com import _core
from dx_com._flags import StrPath

_FILE_OPTIONS = ("config", "target", "calibration_data", "calibration_table", "precisions_from")


@dataclass
class Bundle:
    """Keywords, some of which name files. Those travel along, by their paths in a folder."""

    values: dict[str, Any] = field(default_factory=dict)
    paths: dict[str, str] = field(default_factory=dict)
    files: dict[str, bytes] = field(default_factory=dict)

    def add_file(self, key: str, path: StrPath, beside: Iterable[StrPath] = ()) -> None:
        """It keeps its name, and so do those of its folder that it needs `beside` it."""
        path = Path(path)
        self.paths[key] = f"{key}/{path.name}"
        for name in [path.name, *beside]:
            self.files[os.path.normpath(Path(key, name))] = (path.parent / name).read_bytes()

    def add_tree(self, key: str, path: StrPath) -> None:
        """A file, or all that is below a folder."""
        if not Path(path).is_dir():
            return self.add_file(key, path)
        self.paths[key] = key
        for folder, _, names in os.walk(path, followlinks=True):
            for file in (Path(folder, name) for name in names if not name.startswith(".")):
                self.files[f"{key}/{file.relative_to(path)}"] = file.read_bytes()

    def add_list(self, key: str, files: Iterable[Path]) -> None:
        """As a folder that lists them in this order."""
        for index, file in enumerate(files):
            self.paths[key] = key
            self.files[f"{key}/{index:09}{file.suffix}"] = file.read_bytes()

    def add_options(self, options: Mapping[str, Any]) -> None:
        """Those of `compile`."""
        for key, value in options.items():
            # The compiler tells of a missing file in its own words.
            is_file = key in _FILE_OPTIONS and value and os.path.exists(value)
            if not is_file or (key == "target" and value in _core.builtin_targets()):
                self.values[key] = value
            elif key == "calibration_table":
                self.add_file(key, value, [f"{Path(value).name}.stats"])
            else:
                self.add_tree(key, value)

    def unpack(self, folder: Path) -> dict[str, Any]:
        """The keywords, with the files in `folder`."""
        for name, contents in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(contents)
        return self.values | {key: folder / name for key, name in self.paths.items()}

"""What the commands find, as a script reads it and as a person does."""

import html
import json
from collections.abc import Iterator, Mapping
from typing import Any

from dx_com import _workbook
from dx_com._flags import StrPath


class Report(Mapping[str, Any]):
    """The keys of a command's `--json`, also as attributes. It prints as the command does."""

    def __init__(self, figures: str, text: str) -> None:
        self._figures: dict[str, Any] = json.loads(figures)
        self._text = text

    def __getitem__(self, key: str) -> Any:
        return self._figures[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._figures)

    def __len__(self) -> int:
        return len(self._figures)

    def __getattr__(self, key: str) -> Any:
        if key.startswith("_") or key not in self._figures:
            raise AttributeError(key)
        return self._figures[key]

    def __repr__(self) -> str:
        return self._text.rstrip()


class Profile(Report):
    """The contents of profile.json. A notebook shows it as the report."""

    def __init__(self, figures: str, text: str, page: str) -> None:
        super().__init__(figures, text)
        #: The text of report.html.
        self.page = page

    def _repr_html_(self) -> str:
        # The sandbox keeps the page's scripts and styles apart from the notebook's.
        style = "width: 100%; height: 800px; border: 0"
        page = html.escape(self.page)
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'

    def to_excel(self, path: StrPath) -> None:
        """Writes a workbook with a summary, the layers and the advice."""
        plain = {key: it for key, it in self.items() if not isinstance(it, list | dict)}
        summary = [{"figure": key, "value": value} for key, value in plain.items()]
        _workbook.write(path, {"Summary": summary, "Layers": self.layers, "Advice": self.advice})

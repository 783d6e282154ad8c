"""The results of a sweep."""

import html
from collections.abc import Iterator
from typing import Any, TypeAlias

from dx_com import _workbook
from dx_com._flags import StrPath
from dx_com.errors import UsageError

Row: TypeAlias = dict[str, Any]

# The best that all measured points have is their accuracy.
_ACCURACIES = ("metric_int8", "map_int8", "top1_int8", "sqnr_db")


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.2f}"
    return "" if value is None else str(value).partition("\n")[0]


class SweepTable:
    """A row for each point, as a dict. One that failed has only its settings and its `error`."""

    def __init__(self, rows: list[Row], settings: list[str]) -> None:
        self.rows = rows
        #: The columns that say which point a row is.
        self.settings = settings

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> Row:
        return self.rows[index]

    @property
    def accuracy(self) -> str:
        """The column that `pareto` and `plot` take by default."""
        done = [row for row in self.rows if not row["error"]]
        return next((key for key in _ACCURACIES if all(key in row for row in done)), "sqnr_db")

    def _having(self, *keys: str) -> list[Row]:
        return [row for row in self.rows if all(row.get(key) is not None for key in keys)]

    def pareto(self, accuracy: str | None = None, cost: str = "cycles_per_frame") -> list[Row]:
        """The points that no other beats with more accuracy for no more cost, cheapest first."""
        key = accuracy or self.accuracy
        for column in (key, cost):
            if self._having("cycles") and column not in _workbook.columns_of(self.rows):
                raise UsageError(f"the table has no column '{column}'")
        front: list[Row] = []
        for row in sorted(self._having(key, cost), key=lambda row: (row[cost], -row[key])):
            if not front or row[key] > front[-1][key]:
                front.append(row)
        return front

    def plot(self, accuracy: str | None = None, cost: str = "cycles_per_frame") -> Any:
        """A Plotly figure of all the points, with a line along the Pareto front."""
        from plotly import graph_objects

        key = accuracy or self.accuracy

        def trace(rows: list[Row], name: str, **style: Any) -> Any:
            # Plotly reads its texts as HTML.
            labels = [", ".join(_cell(row.get(it)) for it in self.settings) for row in rows]
            x, y = ([row[column] for row in rows] for column in (cost, key))
            texts = [html.escape(label, quote=False) for label in labels]
            return graph_objects.Scatter(
                x=x, y=y, text=texts, name=html.escape(name, False), **style
            )

        line = {"shape": "hv", "color": "grey", "dash": "dot"}
        traces = [trace(self.pareto(key, cost), "Pareto front", mode="lines", line=line)]
        points = self._having(key, cost)
        for name in dict.fromkeys(row["model"] for row in points):
            own = [row for row in points if row["model"] == name]
            traces.append(trace(own, name, mode="markers", marker={"size": 10}))
        figure = graph_objects.Figure(traces)
        figure.update_layout(xaxis_title=f"{cost} (modelled)", yaxis_title=key, xaxis_type="log")
        return figure

    def to_excel(self, path: StrPath) -> None:
        _workbook.write(path, {"Sweep": self.rows})

    def __repr__(self) -> str:
        wanted = [*self.settings, "cycles_per_frame", "sqnr_db", self.accuracy, "error"]
        keys = [key for key in dict.fromkeys(wanted) if self._having(key)]
        lines = [keys, *([_cell(row.get(key)) for key in keys] for row in self.rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)

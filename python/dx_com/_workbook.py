"""Tables as an Excel workbook."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from dx_com._flags import StrPath

Rows: TypeAlias = Sequence[Mapping[str, Any]]


def columns_of(rows: Rows) -> list[str]:
    return list(dict.fromkeys(key for row in rows for key in row))


def _text(value: Any) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{key}: {_text(entry)}" for key, entry in value.items())
    return "; ".join(map(_text, value)) if isinstance(value, list) else str(value)


def _fill(sheet: Any, rows: Rows, bold: Any) -> None:
    """Each cell is written by its type, so that no text becomes a formula or a link."""
    columns = columns_of(rows)
    for column, key in enumerate(columns):
        sheet.write_string(0, column, key, bold)
        for number, value in enumerate((row.get(key) for row in rows), start=1):
            if isinstance(value, bool):
                sheet.write_boolean(number, column, value)
            elif isinstance(value, int | float):
                sheet.write_number(number, column, value)
            elif value is not None:
                sheet.write_string(number, column, _text(value))
    if rows:
        sheet.freeze_panes(1, 1)
        sheet.autofilter(0, 0, len(rows), len(columns) - 1)
        sheet.autofit(400)


def write(path: StrPath, sheets: Mapping[str, Rows]) -> None:
    """Whole or not at all."""
    # Here, as it takes longer to import than the rest of the package.
    import xlsxwriter

    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".dx_com-", dir=path.parent) as beside:
        with xlsxwriter.Workbook(Path(beside) / path.name, {"nan_inf_to_errors": True}) as book:
            bold = book.add_format({"bold": True})
            for name, rows in sheets.items():
                _fill(book.add_worksheet(name), rows, bold)
        (Path(beside) / path.name).replace(path)

"""What the exporters of tables share: rows that wait on disk, and a value as a cell's text."""

import pickle
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import orjson
from scrapy.exporters import BaseItemExporter

type Row = dict[str, Any]


def scratch_folder(file: IO[bytes]) -> Path | None:
    """Beside the output if it is a file, since the system's temporary folder may be far smaller."""
    path = Path(str(getattr(file, "name", "")))
    return path.parent if path.is_file(follow_symlinks=False) else None


def column_names(fields: Mapping[str, str] | Iterable[str] | None) -> Iterable[str]:
    """Those that an exporter's `fields_to_export` asks for."""
    return fields.values() if isinstance(fields, Mapping) else fields or ()


def cell_text(value: Any, joiner: str | None = None) -> str:
    """A list of texts is joined if there is a `joiner`. Other lists, and objects, become JSON."""
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if not isinstance(value, list | tuple | dict):
        return str(value)
    if joiner is not None and is_text_list(value):
        return joiner.join(value)
    return orjson.dumps(value, default=str, option=orjson.OPT_NON_STR_KEYS).decode()


def is_text_list(value: Any) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(part, str) for part in value)


class HeldRows:
    """Keeps rows in a temporary file, since a table's header needs the keys of them all."""

    def __init__(self, output: IO[bytes], columns: Iterable[str] = ()) -> None:
        self._file = TemporaryFile(dir=scratch_folder(output))  # noqa: SIM115
        self.columns = dict.fromkeys(columns)
        self.count = 0

    def add(self, row: Row) -> int:
        """Returns its size in bytes."""
        self.columns |= dict.fromkeys(row)
        self.count += 1
        return self._file.write(pickle.dumps(row))

    def drain(self) -> Iterator[Row]:
        with self._file as file:
            file.seek(0)
            for _ in range(self.count):
                yield pickle.load(file)


class TableExporter(BaseItemExporter):
    """An item exporter that writes its file at the end, with a column for every key of any item."""

    def __init__(self, file: IO[bytes], **options: Any) -> None:
        super().__init__(**options)
        self.file = file
        self.notes: list[str] = []
        """Sentences on what the format could not hold as it was."""

    def start_exporting(self) -> None:
        self.rows = HeldRows(self.file, column_names(self.fields_to_export))

    def row_of(self, item: Any) -> Row:
        return dict(self.get_serialized_fields(item, include_empty=True))

    def export_item(self, item: Any) -> None:
        self.rows.add(self.row_of(item))

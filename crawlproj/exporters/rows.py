"""What the writers of tables share: rows that wait on disk, and a value as a cell's text."""

import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import repeat
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import orjson

type Row = dict[str, Any]
type WriteTable = Callable[[IO[bytes], list[str], Iterable[Row]], list[str]]
"""Takes the columns, and rows that can be read more than once. Returns notes for the user."""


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
    return isinstance(value, list | tuple) and all(map(isinstance, value, repeat(str)))


class HeldRows:
    """Keeps rows in a temporary file, since a table's header needs the keys of them all."""

    def __init__(self, output: IO[bytes], columns: Iterable[str] = ()) -> None:
        self._file = TemporaryFile(dir=scratch_folder(output))  # noqa: SIM115
        self.columns = dict.fromkeys(columns)
        self.count = 0

    def add(self, row: Row) -> None:
        self.columns |= dict.fromkeys(row)
        self.count += 1
        pickle.dump(row, self._file)

    def __iter__(self) -> Iterator[Row]:
        self._file.seek(0)
        for _ in range(self.count):
            yield pickle.load(self._file)

    def close(self) -> None:
        self._file.close()

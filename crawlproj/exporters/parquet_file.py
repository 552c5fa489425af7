"""Parquet files, in which each column has the narrowest type that holds all its values."""

import pickle
from collections import defaultdict
from collections.abc import Iterable
from enum import IntEnum, auto
from itertools import accumulate, batched, chain
from typing import IO, TYPE_CHECKING, Any

from crawlproj.exporters.rows import Row, cell_text, is_text_list

if TYPE_CHECKING:
    from arro3.core import Array

_GROUP_BYTES, _GROUP_ROWS = 16 << 20, 100_000
"""The most of a row group, which the writer holds in memory."""


class _Type(IntEnum):
    """What a value, or a whole column, is stored as."""

    BOOLEAN = auto()
    INTEGER = auto()
    FLOAT = auto()
    TEXT_LIST = auto()
    TEXT = auto()


def write_parquet(file: IO[bytes], columns: list[str], rows: Iterable[Row]) -> list[str]:
    """A column of objects, or of mixed values, becomes text."""
    from arro3 import io
    from arro3.core import RecordBatch, RecordBatchReader

    survey = _Survey(rows)
    # A file without any column cannot be read.
    types = {name: survey.column_type(name) for name in columns or ["url"]}

    def batch(group: tuple[Row, ...]) -> RecordBatch:
        return RecordBatch.from_pydict(
            {str(name): _array([r.get(name) for r in group], t) for name, t in types.items()}
        )

    batches = map(batch, batched(rows, survey.group_rows, strict=False))
    io.write_parquet(
        RecordBatchReader.from_batches(batch(()).schema, batches),
        file,
        compression="zstd(3)",
        max_row_group_size=survey.group_rows,
    )
    return []


class _Survey:
    """What a first reading of the rows shows: each column's type, and how many fit in a group."""

    def __init__(self, rows: Iterable[Row]) -> None:
        self._types = defaultdict[str, set[_Type]](set)
        self._beyond_floats: set[str] = set()
        self.group_rows = _GROUP_ROWS
        run_rows = run_bytes = 0
        for row in rows:
            for name, value in row.items():
                if value is not None:
                    self._types[name].add(_type_of(value))
                    if isinstance(value, int) and abs(value) > 2**53:
                        self._beyond_floats.add(name)
            # All row groups have one length, so the run of the largest rows sets it.
            run_rows += 1
            run_bytes += len(pickle.dumps(row))
            if run_bytes >= _GROUP_BYTES:
                self.group_rows = min(self.group_rows, run_rows)
                run_rows = run_bytes = 0

    def column_type(self, name: str) -> _Type:
        types = self._types[name]
        if types == {_Type.INTEGER, _Type.FLOAT} and name not in self._beyond_floats:
            return _Type.FLOAT
        return next(iter(types)) if len(types) == 1 else _Type.TEXT


def _type_of(value: Any) -> _Type:
    match value:
        case str():
            return _Type.TEXT
        case bool():
            return _Type.BOOLEAN
        case int() if -(2**63) <= value < 2**63:
            return _Type.INTEGER
        case float():
            return _Type.FLOAT
    return _Type.TEXT_LIST if is_text_list(value) else _Type.TEXT


def _array(values: list[Any], kind: _Type) -> Array:
    from arro3.core import Array, DataType, list_array

    match kind:
        case _Type.BOOLEAN:
            return Array(values, DataType.bool())
        case _Type.INTEGER:
            return Array(values, DataType.int64())
        case _Type.FLOAT:
            return Array(values, DataType.float64())
        case _Type.TEXT:
            return Array([v if v is None else cell_text(v) for v in values], DataType.string())
    lists = [value or () for value in values]
    return list_array(
        Array(list(accumulate(map(len, lists), initial=0)), DataType.int32()),
        Array(list(chain.from_iterable(lists)), DataType.string()),
        mask=Array([value is None for value in values], DataType.bool()),
    )

"""Writes a command's one output file, whole or not at all, and never over an unrelated one."""

import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from crawlproj.config.arguments import user_path
from crawlproj.errors import InputError, OutputError
from crawlproj.store.folder import JOB_PARTS


@contextmanager
def replacing(name: str, opening: bytes | None, *, force: bool) -> Iterator[IO[bytes]]:
    """A file that begins with `opening` is an earlier one of this kind. `-` is standard output."""
    check_destination(name, opening, force=force)
    if name == "-":
        yield sys.stdout.buffer
        sys.stdout.flush()
        return
    path = user_path(name)
    with _writing(name):
        if path.exists() and not path.is_file():
            with path.open("wb") as device:
                yield _not_a_terminal(device)
            return
        real = Path(os.path.realpath(path))
        real.parent.mkdir(parents=True, exist_ok=True)
        draft = real.with_name(f".{secrets.token_hex(8)}.part")
        try:
            with draft.open("xb") as file:
                yield file
            draft.replace(real)
        finally:
            draft.unlink(missing_ok=True)


def check_destination(name: str, opening: bytes | None, *, force: bool) -> None:
    """Raises where `replacing` would refuse, so that a command can find out before its work."""
    if name == "-":
        _not_a_terminal(sys.stdout.buffer)
        return
    path = user_path(name)
    with _writing(name):
        if path.is_dir() or name.endswith("/"):
            raise InputError(f"{name or '.'} is a folder. Give the name of a file.")
        if path.is_file() or not path.exists():
            real = Path(os.path.realpath(path))
            refuse_job_parts(real)
            if not force and not _may_replace(real, opening):
                raise InputError(f"{name} exists. Choose another name, or replace it with --force.")


@contextmanager
def _writing(name: str) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise OutputError(f"cannot write {name}: {error.strerror or error}") from None


def refuse_job_parts(real: Path) -> None:
    for part in (real, *real.parents):
        if part.name in JOB_PARTS and (part.parent / "state" / "job.json").exists():
            raise InputError(f"{part} belongs to a crawl. Write somewhere else.")


def _may_replace(path: Path, opening: bytes | None) -> bool:
    if not path.exists():
        return True
    with path.open("rb") as file:
        return file.read(len(opening or b" ")) in (b"", opening)


def _not_a_terminal(file: IO[bytes]) -> IO[bytes]:
    if file.isatty():
        raise InputError("this output is not for a terminal. Send it to a file or a pipe.")
    return file

"""A watch's folder: a job folder for each run, and the changes that have yet to be reported."""

import fcntl
import re
import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import orjson
from xxhash import xxh3_64_hexdigest

from crawlproj.config.seeds import without_login
from crawlproj.errors import InputError
from crawlproj.store.files import writing_to, written_whole
from crawlproj.store.folder import JOB_PARTS, JobFolder

_STATE, _LOCK, _UNREPORTED = "watch.json", "watch.lock", "unreported"
_FREE_TO_CHANGE = ("ignore", "revisit", "max_age", "workers", "proxy")
"""Arguments that do not make another watch, so that changing them keeps the history."""


def digest_of(arguments: Mapping[str, str]) -> str:
    """The same for commands that mean the same watch. No secret goes into it."""
    public = {
        name: "" if name.startswith(("header.", "login.")) else without_login(value)
        for name, value in arguments.items()
        if name not in _FREE_TO_CHANGE
    }
    return xxh3_64_hexdigest(repr(sorted(public.items())).encode(errors="replace"))[:8]


def default_folder(parent: Path, seed: str, digest: str) -> Path:
    host = without_login(seed).rpartition("://")[2].partition("/")[0]
    return parent / f"watch-{re.sub(r'[^\w.-]', '_', host)[:100]}-{digest}"


@dataclass
class _State:
    arguments: str
    id: str = field(default_factory=lambda: secrets.token_hex(16))
    count: int = 0
    """Of the runs that have been compared."""
    runs: dict[str, str] = field(default_factory=dict)
    """The folder and the crawl id of each that is still on disk, oldest first."""


class WatchFolder:
    """Knows which runs are the watch's own, and deletes nothing else."""

    def __init__(self, path: Path, digest: str) -> None:
        self.path, self._digest = path, digest
        self._state = self._load()

    def _load(self) -> _State:
        try:
            state = _State(**orjson.loads((self.path / _STATE).read_bytes()))
        except FileNotFoundError:
            return _State(self._digest)
        except (OSError, ValueError, TypeError) as error:
            raise InputError(f"cannot read {self.path / _STATE}: {error}") from None
        if state.arguments != self._digest:
            raise InputError(
                f"{self.path} holds a watch with another URL or other arguments."
                " Use another JOBDIR."
            )
        return state

    @contextmanager
    def locked(self) -> Iterator[None]:
        if not (self.path / _LOCK).exists() and any(self.path.glob("run-*")):
            raise InputError(f"{self.path} holds run folders but no watch. Use another JOBDIR.")
        with writing_to(self.path):
            (self.path / _UNREPORTED).mkdir(parents=True, exist_ok=True)
            lock = (self.path / _LOCK).open("a")
        with lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(f"this watch is already running in {self.path}") from None
            self._state = self._load()
            yield

    @property
    def id(self) -> str:
        return self._state.id

    @property
    def last_run(self) -> Path | None:
        """The latest that the user has not deleted."""
        runs = (self.path / name for name in reversed(self._state.runs))
        return next((run for run in runs if run.exists()), None)

    @property
    def this_run(self) -> Path:
        """It stays the same until it is accepted, so a run that was stopped goes on."""
        return self.path / f"run-{self._state.count + 1:06}"

    def changes_of(self, run: Path) -> Path:
        return self.path / _UNREPORTED / f"{run.name}.jsonl"

    def unreported(self) -> list[Path]:
        return sorted((self.path / _UNREPORTED).glob("run-*.jsonl"))

    def accept(self) -> None:
        """Makes this run the one that the next is compared with."""
        self._state.runs[self.this_run.name] = JobFolder(self.this_run).label.crawl
        self._state.count += 1
        self._save()

    def prune(self, keep: int) -> None:
        for name, crawl in list(self._state.runs.items())[:-keep]:
            run = self.path / name
            # A folder that has lost its label was being deleted when the watch was killed.
            if not run.is_symlink() and JobFolder(run).label.crawl in (crawl, ""):
                with writing_to(run):
                    _delete_job(run)
            del self._state.runs[name]
            self._save()

    def _save(self) -> None:
        with written_whole(self.path / _STATE) as file:
            file.write(orjson.dumps(self._state))


def _delete_job(folder: Path) -> None:
    """Files that the user has put there stay, and with them the folder."""
    for part in (folder / name for name in JOB_PARTS):
        if part.is_dir(follow_symlinks=False):
            shutil.rmtree(part)
        else:
            part.unlink(missing_ok=True)
    with suppress(OSError):
        folder.rmdir()

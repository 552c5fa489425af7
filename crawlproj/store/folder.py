"""The job folder: its lock, and the small file that says what crawl it holds."""

import fcntl
import os
import secrets
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import orjson

from crawlproj.errors import InputError
from crawlproj.extras import require_extra
from crawlproj.store.database import Database, StoreUnavailable
from crawlproj.store.files import ITEMS, PAGES, SCREENSHOTS, STATE, WARC, writing_to, written_whole
from crawlproj.store.schema import FORMAT, check_format
from crawlproj.store.sqlite import Sqlite

LOG = "crawl.log"
JOB_PARTS = (PAGES, ITEMS, LOG, WARC, SCREENSHOTS, STATE)
"""What a crawl writes into its folder."""
FINISHED, AT_LIMIT, UNREACHED = "finished", "limit", "unreached"
"""How a run may end."""


@dataclass
class Label:
    """The content of state/job.json: what must be known before the store is opened."""

    format: int = FORMAT
    owner: str = field(default_factory=lambda: secrets.token_hex(8))
    """Names the folder in its workers' leases."""
    crawl: str = ""
    """The id of the crawl in the store."""
    arguments: str = ""
    """A digest of the `-a` arguments."""
    limits: list[int] = field(default_factory=list)
    ending: str = ""
    """How the last run ended, if it could say."""
    store: str | None = None
    """A PostgreSQL address without its password."""
    job: str = "crawl"
    feeds: dict[str, Any] = field(default_factory=dict)
    """What format 1 wrote into feed files."""
    feed_time: str = ""
    """The value of `%(time)s` in a feed's name, which is the same in each run."""
    series: str = ""
    """The digest of the arguments less `since`, by which `since=last` finds the job."""
    started: float = 0.0
    since: str | None = None
    """The folder of the crawl that it is compared with, relative to this one."""
    ignore: str | None = None
    outage_since: float | None = None
    """From when the site has given one answer for most of its pages."""


class JobFolder:
    """The folder of one crawl on this machine, which one command at a time may write to."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._label_path = path / STATE / "job.json"
        self._lock: int | None = None
        self.label = self._read_label() or Label()

    @classmethod
    def existing(cls, path: Path) -> JobFolder:
        folder = cls(path)
        if not folder._label_path.exists():
            inside = sorted(label.parent.parent for label in path.glob(f"*/{STATE}/job.json"))
            instead = f". Did you mean {inside[-1]}?" if inside else ""
            raise InputError(f"{path} is not a job folder{instead}")
        return folder

    def _read_label(self) -> Label | None:
        try:
            values = orjson.loads(self._label_path.read_bytes())
            check_format(values["format"], str(self.path))
            return Label(**values)
        except FileNotFoundError, NotADirectoryError:
            return None
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"cannot read {self._label_path}: {error}") from None

    def lock(self) -> None:
        """Make the folder this process's own, until it ends."""
        if not (self.path / STATE / "lock").exists():
            for name in (PAGES, ITEMS, WARC):
                if (self.path / name).exists():
                    raise InputError(f"{self.path} holds {name} but no crawl. Use another JOBDIR.")
        with writing_to(self.path):
            (self.path / STATE).mkdir(parents=True, exist_ok=True)
            self._lock = os.open(self.path / STATE / "lock", os.O_RDWR | os.O_CREAT, 0o666)
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self.unlock()
            raise InputError(f"another crawl is running in {self.path}") from None
        except OSError as error:
            self.unlock()
            raise InputError(
                f"cannot lock {self.path} ({error.strerror}). Use a JOBDIR on a local disk."
            ) from None
        self.label = self._read_label() or self.label

    def unlock(self) -> None:
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None

    def make_private(self) -> None:
        """The store holds the job's cookies. SQLite gives new files beside it the same mode."""
        with writing_to(self.path):
            for file in (self.path / STATE).glob("store.sqlite*"):
                with suppress(FileNotFoundError, PermissionError):
                    file.chmod(0o600)

    def owner(self) -> str:
        """Differs between copies of the folder, which may be running on other machines."""
        return f"{self.label.owner}@{os.uname().nodename}:{self.path.stat().st_ino}"

    def save_label(self) -> None:
        self.label.format = FORMAT
        with written_whole(self._label_path) as file:
            file.write(orjson.dumps(self.label))

    def connect(self, url: str | None = None, *, read_only: bool = False) -> Database:
        """`url` may add the password to the address that the folder remembers."""
        address = url or self.label.store
        if address is None:
            return Sqlite(self.path / STATE / "store.sqlite", read_only=read_only)
        require_extra("postgres")
        from crawlproj.store.postgres import Postgres

        return Postgres(address, self.label.job, read_only=read_only)

    def connect_first(self, url: str | None = None, *, read_only: bool = False) -> Database:
        """Like `connect`, where a server that does not answer is the user's mistake."""
        try:
            return self.connect(url, read_only=read_only)
        except StoreUnavailable as error:
            raise InputError(f"cannot use the store {self.label.store}: {error.cause}") from None

"""One run of a watch: crawl, compare, report.

A run's changes are written to disk before the run counts, and are deleted only once they have been
reported. So a failure or a kill at any point may repeat a report, but cannot lose one.
"""

import io
import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack, nullcontext, redirect_stderr
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile

from crawlproj.changes.copies import Copies
from crawlproj.changes.differences import Differences, write_changes
from crawlproj.changes.pages import Comparison
from crawlproj.console import Console, counted
from crawlproj.errors import OutputError
from crawlproj.reports.diff import as_lines, as_mapping
from crawlproj.reports.jobs import explaining_damage
from crawlproj.reports.output import path_name, print_json, print_lines
from crawlproj.store.files import written_whole
from crawlproj.store.folder import UNREACHED, JobFolder
from crawlproj.watching.feed import Feed
from crawlproj.watching.folder import WatchFolder

CHANGED = 4
_INCOMPLETE = 3


@dataclass
class Watch:
    """A site, the folder of its runs, and where its changes go."""

    site: str
    folder: WatchFolder
    feed: Feed | None = None
    command: str | None = None
    keep: int | None = None

    def run(self, crawl: Callable[[], int]) -> int:
        """`crawl` fills the folder's `this_run`. Both return an exit code."""
        with self.folder.locked():
            code = self._crawl_and_compare(crawl)
            if code >= 128:
                return code
            try:
                return CHANGED if self._report() else code
            finally:
                if self.keep:
                    self.folder.prune(self.keep)

    def _crawl_and_compare(self, crawl: Callable[[], int]) -> int:
        old, new = self.folder.last_run, self.folder.this_run
        # Cron sends a mail for any output, so only a terminal hears of a later run that goes well.
        said = io.StringIO()
        with nullcontext() if sys.stderr.isatty() else redirect_stderr(said):
            code = crawl()
        label = JobFolder(new).label
        if label.outage_since and not code:
            code = _INCOMPLETE
        if code or not old:
            sys.stderr.write(said.getvalue())
        has_ended = code in (0, _INCOMPLETE) or (code == 1 and label.ending == UNREACHED)
        if has_ended and old:
            self._compare(old, new)
            self.folder.accept()
        elif has_ended and label.ending != UNREACHED:
            self.folder.accept()
            with Copies(new) as copies:
                pages = counted(copies.reader.job["pages"], "page")
            Console().print(f"Took a baseline of {pages} in {self.folder.path}.")
        return code

    def _compare(self, old: Path, new: Path) -> None:
        changes = self.folder.changes_of(new)
        with (
            explaining_damage(new),
            Copies(old) as was,
            Copies(new) as now,
            written_whole(changes) as file,
        ):
            write_changes(Comparison(was, now, now.reader.folder.label.ignore), file)
        if not changes.stat().st_size:
            changes.unlink()

    def _report(self) -> bool:
        paths = self.folder.unreported()
        with ExitStack() as stack:
            files = {path.stem: stack.enter_context(path.open("rb")) for path in paths}
            found = Differences(list(files.values()))
            if found:
                print_lines(as_lines(found))
                print_lines([f"{self.site}: {found.summary()}."])
                sys.stdout.flush()
            if self.feed:
                runs = {name: Differences([file]) for name, file in files.items()}
                self.feed.update(self.folder.id, runs)
            if found and self.command:
                self._tell(self.command, found)
        for path in paths:
            path.unlink()
        return bool(found)

    def _tell(self, command: str, found: Differences) -> None:
        """The command is the user's own. A site's text reaches it only on standard input."""
        with TemporaryFile() as given:
            about = {"site": self.site, "folder": path_name(self.folder.last_run)}
            print_json(about | as_mapping(found), given)
            given.seek(0)
            code = subprocess.run(command, shell=True, stdin=given).returncode
        if code:
            raise OutputError(
                f"the --run command failed with code {code}. The next run reports these changes"
                " again."
            )

"""The differences between two crawls, for a terminal or as JSON."""

from collections.abc import Iterator
from contextlib import ExitStack
from tempfile import TemporaryFile
from typing import Any

from crawlproj.changes.compare import Change, Edit
from crawlproj.changes.copies import Copies
from crawlproj.changes.differences import KINDS, URLS_SHOWN, Differences, write_changes
from crawlproj.changes.pages import Comparison, PageChange
from crawlproj.changes.series import compared_with
from crawlproj.config.arguments import user_path
from crawlproj.console import Console, counted
from crawlproj.reports.destination import replacing
from crawlproj.reports.jobs import explaining_damage
from crawlproj.reports.output import path_name, print_json, print_lines


def show_diff(
    folder: str, old_folder: str | None = None, *, html: str | None, force: bool, as_json: bool
) -> None:
    with ExitStack() as stack:
        path = user_path(folder)
        stack.enter_context(explaining_damage(path))
        new = stack.enter_context(Copies(path))
        old_path = compared_with(new.reader) if old_folder is None else user_path(old_folder)
        old = stack.enter_context(Copies(old_path))
        comparison = Comparison(old, new, new.reader.folder.label.ignore)
        spool = stack.enter_context(TemporaryFile())
        write_changes(comparison, spool)
        found = Differences([spool])
        unchecked = f", {comparison.unchecked:,} not checked" if comparison.unchecked else ""
        summary = f"{found.summary()}; {comparison.same:,} same{unchecked}"
        if html is not None:
            from crawlproj.reports.diff_html import OPENING, write_page

            with replacing(html, OPENING, force=force) as file:
                site = new.reader.job.identity.get("seed", "")
                write_page(found, file, site=site, summary=summary)
            if html == "-":
                return
            Console().print(f"Wrote {html}.")
        if as_json:
            counts = {"same": comparison.same, "unchecked": comparison.unchecked}
            folders = {"folder": path_name(path), "old_folder": path_name(old_path)}
            print_json(folders | counts | as_mapping(found))
        elif html is None:
            print_lines(as_lines(found))
            print_lines([f"Since {old_path}: {summary}."])


def as_mapping(found: Differences) -> dict[str, Any]:
    def entry(page: PageChange) -> dict[str, Any]:
        return {name: getattr(page, name) for name in ("url", "title", "fetched_at", "edits")}

    lists = {kind.value: map(entry, found.pages(kind)) for kind in KINDS}
    return lists | {"shared": iter(found.shared())}


def as_lines(found: Differences) -> Iterator[str]:
    for group in found.shared():
        yield f"changed on {counted(len(group.urls), 'page')}"
        yield from _edit_lines(group.edit)
        yield from (f"  on {url}" for url in group.urls[:URLS_SHOWN])
        if len(group.urls) > URLS_SHOWN:
            yield f"  and on {len(group.urls) - URLS_SHOWN:,} more"
        yield ""
    for kind in KINDS:
        for page in found.pages(kind):
            if page.edits or kind is not Change.CHANGED:
                yield f"{kind} {page.url}" + (f"  ({page.title})" if page.title else "")
                for edit in page.edits:
                    yield from _edit_lines(edit)
                yield ""


def _edit_lines(edit: Edit) -> Iterator[str]:
    """Marked as `git diff --word-diff` marks them."""
    marked = (edit.old and f"[-{edit.old}-]") + (edit.new and f"{{+{edit.new}+}}")
    first, *rest = " ".join(filter(None, (edit.before, marked, edit.after))).split("\n")
    yield f"  {edit.part}: {first}".expandtabs(4)
    yield from (f"    {line}".expandtabs(4) for line in rest)

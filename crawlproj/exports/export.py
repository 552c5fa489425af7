"""`scrapy export`: finds the module that writes a format, runs it, and says what it wrote."""

from pathlib import Path
from pkgutil import resolve_name

from crawlproj.config.arguments import one_of
from crawlproj.console import Console, counted
from crawlproj.errors import InputError
from crawlproj.exports.task import Exported, ExportTask
from crawlproj.reports.jobs import opened, state_of
from crawlproj.reports.output import path_name, print_json

FORMATS = {
    "jsonl": "records:export_jsonl",
    "csv": "records:export_csv",
    "xlsx": "records:export_xlsx",
    "parquet": "records:export_parquet",
    "markdown": "pages:export_markdown",
    "html": "pages:export_html",
    "corpus": "corpus:export_corpus",
    "mirror": "mirror:export_mirror",
    "wacz": "wacz:export_wacz",
}
"""Each is a function in this package from an ExportTask to an Exported, imported when needed."""


def export(folder: str, form: str, dest: str, *, items: bool, force: bool, as_json: bool) -> None:
    try:
        form = one_of(*FORMATS)(form)
    except InputError as error:
        raise InputError(f"FORMAT: {error}") from None
    if dest == "-" and as_json:
        raise InputError("--json and the DEST - would share standard output.")
    write = resolve_name(f"{__package__}.{FORMATS[form]}")
    with opened(folder, records_only=True) as reader:
        is_running = state_of(reader) == "running"
        done: Exported = write(ExportTask(reader, form, dest, items=items, force=force))
    if as_json:
        counts = {"written": done.written, "left_out": done.left_out}
        print_json({"format": form, "dest": path_name(dest), **counts})
        return
    where = "standard output" if dest == "-" else dest
    index = f", with an index in {Path(dest) / done.index}" if done.index else ""
    running = ["The crawl is still running."] if is_running else []
    wrote = f"Wrote {counted(done.written, done.noun)} to {where}{index}."
    for line in (wrote, *done.notes, *running):
        Console().print(line)

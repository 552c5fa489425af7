"""A browser for every page, against a browser only where a page needs one."""

import json
from importlib.util import find_spec

from benchmarks.measure import Unavailable
from benchmarks.sites import folder_site
from benchmarks.table import RUN_COLUMNS, Table, figure, run_cells
from tests.sites import page

_SHELL = '<!doctype html><title>App</title><div id="root"></div><script src="/app.js"></script>'
_APP = """
fetch(location.pathname.replace(".html", ".json"))
  .then((response) => response.json())
  .then((html) => { document.getElementById("root").innerHTML = html; });
"""


def _write_site(folder, size):
    """A tree in which every tenth page is empty, text and links alike, until its script runs."""
    paths = ["index.html", *(f"{'docs' if n % 10 else 'app'}/{n}.html" for n in range(1, size))]
    (folder / "app.js").write_text(_APP)
    for n, path in enumerate(paths):
        html = page(path, *(f"/{child}" for child in paths[n * 3 + 1 : n * 3 + 4]))
        file = folder / path
        file.parent.mkdir(exist_ok=True)
        if path.startswith("app/"):
            file.with_suffix(".json").write_text(json.dumps(html))
            html = _SHELL
        file.write_text(html)


def render(bench):
    """render=auto against always, on a site where a tenth of the pages need scripts."""
    if not find_spec("playwright"):
        raise Unavailable('the extra "render" is not installed')
    folder, size = bench.new_folder(), bench.size(200, 12)
    _write_site(folder, size)
    with folder_site(folder, size=size) as site:
        variants = {mode: {"render": mode, "extract": "text"} for mode in ("always", "auto")}
        always, auto = bench.compare(site, variants).values()
    table = Table("A tenth of the pages need scripts", "render", *RUN_COLUMNS, "Against always")
    table.row("always", *run_cells(always))
    table.row("auto", *run_cells(auto), figure(auto.rate / always.rate, "×", least=5))

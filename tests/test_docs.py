"""The manual's examples print what it shows, its links work, and its reference lacks nothing."""

import inspect
import os
import re
import shlex
import sys
from argparse import ArgumentParser
from fnmatch import fnmatch
from pathlib import Path

import pytest
from scrapy.commands import BaseRunSpiderCommand
from scrapy.settings import Settings
from scrapy.utils.misc import walk_modules_iter

import crawlproj
from crawlproj import settings
from crawlproj.config import refusals
from crawlproj.config import settings as config
from crawlproj.config.arguments import ARGUMENT_FORMS, parse_arguments
from crawlproj.errors import Error
from crawlproj.exports.export import FORMATS
from crawlproj.frontier.orders import ORDERS
from crawlproj.frontier.scope import SCOPES
from crawlproj.items import RECORD_KEYS
from crawlproj.model import Skip
from tests.crawling import environment
from tests.manual import PAGES, blocks, is_shown, run_examples
from tests.needs import program

TEXTS = {name: path.read_text() for name, path in sorted(PAGES.items())}
COMMANDS = {
    module.__name__.rpartition(".")[2]: module.Command
    for module in walk_modules_iter("crawlproj.commands")
    if hasattr(module, "Command")
}
WIRING = """BOT_NAME SPIDER_MODULES NEWSPIDER_MODULE COMMANDS_MODULE ASYNCIO_EVENT_LOOP LOG_VERSIONS
    TABLE_EXPORTERS FOR_OTHER_SPIDERS HTTP_HANDLER COMPONENTS FOR_OWN_CODE OPTIONAL_EXTENSIONS
    REPLACED_MIDDLEWARES""".split()
"""The names in settings.py that put the project together, and are not for users to set."""


def section(page, heading):
    return re.search(rf"(?ms)^## {heading}\n(.*?)(?=^## |\Z)", TEXTS[page])[1]


def quoted(text):
    return set(re.findall(r"`([^`]+)`", text))


def listed(page, heading):
    """The names in the first column of a section's tables."""
    return quoted(" ".join(re.findall(r"(?m)^\| (`.*?) \|", section(page, heading))))


def unmatched(names, patterns):
    return {name for name in names if not any(fnmatch(name, pattern) for pattern in patterns)}


def parser_of(command):
    parser = ArgumentParser(exit_on_error=False, allow_abbrev=False)
    command.settings = Settings()
    command.add_options(parser)
    return parser


def options_of(command):
    return set(re.findall(r"(?m)^  (?:-\w, )?(--[\w-]+)", parser_of(command).format_help()))


@pytest.mark.parametrize("page", [page for page in TEXTS if blocks(TEXTS[page], "console")])
def test_a_pages_examples_print_what_it_shows(page, tmp_path):
    if "$ jq " in TEXTS[page]:
        program("jq")
    if page == "rendering.md":
        program("chromium")
    variables = environment(
        PATH=f"{Path(sys.executable).parent}:{os.environ['PATH']}", LC_ALL="C.UTF-8"
    )
    del variables["SCRAPY_SETTINGS_MODULE"]
    run_examples(TEXTS[page], tmp_path, variables)


def test_output_is_compared_but_for_what_varies():
    shown = "...\nFinished in 0.4s: 8 pages.\n"
    assert is_shown("Crawling\nFinished in 1m02s: 8 pages.\n", shown)
    assert not is_shown("Crawling\nFinished in 0.4s: 7 pages.\n", shown)
    assert not is_shown("Crawling\nFinished in 0.4s: 8 pages.\nHint: more\n", shown)


def test_no_example_escapes_being_run():
    for page, text in TEXTS.items():
        assert not re.search(r"(?m)^ {4}\$ ", text), f"{page} needs a console block"
        for source in blocks(text, "python"):
            name = source.split()[1]
            assert name in "".join(blocks(text, "console")), f"{page} never runs {name}"


def test_the_commands_that_cannot_be_run_have_real_options_and_arguments():
    text = "".join(block for text in TEXTS.values() for block in blocks(text, "sh"))
    lines = re.findall(r"(?m)^(?:crawlproj|scrapy) (.*)", text.replace("\\\n", ""))
    assert lines
    for words in map(shlex.split, lines):
        name = words[0] if words[0] in COMMANDS else "crawl"
        options, rest = parser_of(COMMANDS[name]()).parse_known_args(words)
        assert not [word for word in rest if word.startswith("-")], words
        given = dict(word.split("=", 1) for word in getattr(options, "spargs", ()))
        parse_arguments(given | ({"since": "last"} if name == "watch" else {}))


def test_every_link_leads_to_a_file_and_a_heading():
    broken, linked = [], set()
    for page, text in TEXTS.items():
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
            target = (PAGES[page].parent / (file or page)).resolve()
            headings = re.findall(r"(?m)^#+ (.*)", TEXTS.get(target.name, ""))
            anchors = {re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings}
            if not target.exists() or anchor not in {"", *anchors}:
                broken.append(f"{page}: {file}#{anchor}")
            if page == "README.md":
                linked.add(target.name)
    assert broken == []
    assert TEXTS.keys() - linked == {"README.md"}


@pytest.mark.parametrize(
    ("page", "heading", "names"),
    [
        ("reference.md", "Arguments", ARGUMENT_FORMS),
        ("reference.md", "The record", RECORD_KEYS),
        ("reference.md", "Errors", Error),
        ("reference.md", "Skip reasons", Skip),
        ("links.md", "Choosing the pages", SCOPES),
    ],
)
def test_a_table_lists_exactly_what_the_code_has(page, heading, names):
    assert listed(page, heading) == set(names)


def test_the_reference_has_each_command_with_its_options():
    rows = re.findall(r"(?m)^\| `(\w+) .*\|(.*)\|$", section("reference.md", "Commands"))
    scrapys = options_of(
        type("Plain", (BaseRunSpiderCommand,), {"run": None, "short_desc": None})()
    )
    assert {name: quoted(options) for name, options in rows} == {
        name: options_of(COMMANDS[name]()) - scrapys for name in COMMANDS
    }


def test_the_reference_has_each_setting_that_we_set_or_read():
    ours = {name for name in vars(settings) if name.isupper()}
    read = set(re.findall(r'"([A-Z]+(?:_[A-Z]+)+)"', inspect.getsource(config)))
    assert unmatched(ours | read, quoted(section("reference.md", "Settings"))) <= set(WIRING)


def test_the_manual_has_each_refused_setting_order_format_and_public_name():
    refused = " ".join(refusals.REFUSED.values()).split()
    assert unmatched(refused, quoted(section("addon.md", "What is refused"))) == set()
    assert set(ORDERS) <= quoted(section("reference.md", "Arguments"))
    assert set(FORMATS) <= listed("exports.md", "Exports")
    words = re.findall(r"\w+", TEXTS["library.md"] + TEXTS["addon.md"])
    assert set(crawlproj.__all__) - set(words) == {"__version__"}

"""What the commands on a job folder share. Every run imports this, so it stays light."""

import os
import signal
import sys
from abc import ABC, abstractmethod
from argparse import ArgumentParser, Namespace

from crawlproj.console import Console
from crawlproj.errors import InputError, OutputError


def add_report_options(parser: ArgumentParser) -> None:
    """Those that `report` and `audit` share."""
    add = parser.add_argument
    add("--html", metavar="FILE", help="write the report as one HTML file")
    add("--csv", metavar="FILE", help="write the findings as CSV")
    add("--junit", metavar="FILE", help="write the findings as JUnit XML")
    add("--force", action="store_true", help="replace FILE whatever it holds")
    add("--baseline", metavar="FILE", help="fail only on what this earlier --json output lacks")
    add(
        "--fail-on",
        metavar="WHAT",
        action="append",
        default=[],
        help="checks, or error, warning, notice or none (default: broken_links,broken_fragments)",
    )
    add(
        "--ignore",
        metavar="WHAT",
        action="append",
        default=[],
        help="leave out a check, or the URLs that match a regular expression",
    )


class JobCommand(ABC):
    """A command that works on a job folder, and reports a mistake in one line."""

    operands: tuple[str, ...] = ("DIR",)

    def add_own_options(self, parser: ArgumentParser) -> None:
        parser.add_argument("--json", action="store_true", help="print the result as JSON")

    @abstractmethod
    def inspect(self, args: list[str], opts: Namespace) -> int:
        """Returns the exit code. `args` has each operand, but may lack those in brackets."""

    def execute(self, name: str, args: list[str], opts: Namespace) -> int:
        """Returns the exit code."""
        try:
            self._check(name, args)
            code = self.inspect(args, opts)
            sys.stdout.flush()
        except KeyboardInterrupt:
            return 128 + signal.SIGINT
        except BrokenPipeError:
            _drop_output()
            return 128 + signal.SIGPIPE
        except (InputError, OutputError) as error:
            return _fail(str(error))
        except OSError as error:
            _drop_output()
            return _fail(f"{error.filename or 'standard output'}: {error.strerror or error}")
        return code

    def _check(self, name: str, args: list[str]) -> None:
        for word in args:
            if word.startswith("-") and word != "-":
                raise InputError(f"{name} has no option {word.partition('=')[0]}. See --help.")
        needed = sum(not operand.startswith("[") for operand in self.operands)
        if not needed <= len(args) <= len(self.operands):
            raise InputError(f"expected {name} {' '.join(self.operands)}. See --help.")


def _fail(message: str) -> int:
    Console().print(f"Error: {message}")
    return 2


def _drop_output() -> None:
    # Python flushes standard output as it exits, and would complain of the same failure.
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

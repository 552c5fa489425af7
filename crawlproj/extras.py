"""The optional libraries, and the command that adds one to the running Python.

That command names the library and not `crawlproj[extra]`. This package may have come from a wheel
or a git URL that is gone, and on PyPI its name could be a stranger's.
"""

import shlex
import shutil
import sys
from importlib.util import find_spec

from crawlproj.errors import InputError

EXTRAS = {"render": "playwright", "postgres": "psycopg[binary]"}


def require_extra(extra: str) -> None:
    """Raise InputError unless its library is installed. Imports nothing."""
    library = EXTRAS[extra]
    if find_spec(library.partition("[")[0]) is None:
        command = shlex.join([*_installer(), library])
        raise InputError(f"the extra `{extra}` is not installed. To add it: {command}")


def _installer() -> list[str]:
    if find_spec("pip"):
        return [sys.executable, "-m", "pip", "install"]
    # The environments that uv makes have no pip of their own.
    if shutil.which("uv"):
        return ["uv", "pip", "install", "--python", sys.executable]
    return ["pip", "--python", sys.executable, "install"]

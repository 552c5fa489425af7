"""The process that converts documents. It answers each request on standard input with a line.

It keeps its own limits, so that they hold even when the crawler has been killed.
"""

import os
import pickle
import resource
import signal
import sys
from contextlib import suppress
from typing import Any

import orjson

from crawlproj.documents.convert import read_document
from crawlproj.errors import Error, FetchError

LONGEST_TEXT = 20_000_000
"""In characters."""


def main(seconds: float, memory: int) -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a library prints must not be taken for an answer.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError):  # macOS has no such limit, and the user's may be lower already.
        resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
    answer: dict[str, Any] = {"ready": True}
    with suppress(EOFError, BrokenPipeError):
        while True:
            answers.write(orjson.dumps(answer) + b"\n")
            answers.flush()
            data, form = pickle.load(sys.stdin.buffer)
            # The signal has no handler, so it ends the process even inside native code.
            signal.setitimer(signal.ITIMER_REAL, seconds)
            answer = _answer(data, form)
            signal.setitimer(signal.ITIMER_REAL, 0)


def _answer(data: bytes, form: Any) -> dict[str, Any]:
    try:
        found = read_document(data, form)
        if found and len(found["content"] or "") > LONGEST_TEXT:
            raise FetchError(Error.TOO_LARGE, f"its text has over {LONGEST_TEXT:,} characters")
        return {"found": found}
    except FetchError as error:
        return {"error": error.kind, "detail": str(error)}
    except MemoryError:
        os.abort()  # As native code does, so that the crawler has one sign of it.
    except BaseException as error:  # A panic in Rust is no Exception.
        return {"error": Error.DOCUMENT, "detail": repr(error)}


if __name__ == "__main__":
    main(float(sys.argv[1]), int(sys.argv[2]))

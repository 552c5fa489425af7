"""Names the extractor that made a record."""

from collections.abc import Mapping
from importlib.resources import files

import turbohtml
from xxhash import xxh32


def extractor_version(arguments: Mapping[str, str]) -> str:
    """Differs whenever the same page might give another record, with no number to keep up."""
    digest = xxh32(repr((turbohtml.__version__, sorted(arguments.items()))).encode())
    for source in sorted(files("crawlproj.content").iterdir(), key=lambda file: file.name):
        if source.is_file():
            digest.update(source.read_bytes())
    return digest.hexdigest()

"""Serves the small site in demo/site on loopback and crawls it. Arguments go to the crawl."""

import signal
import subprocess
import sys

from demo.server import serving


def main():
    with serving() as port:
        print("No SEED was given, so this is the demo site, with a short delay.", file=sys.stderr)
        words = ["crawl", "site", "-a", f"seed=http://127.0.0.1:{port}/"]
        words += ["-s", "DOWNLOAD_DELAY=0.1", *sys.argv[1:]]
        # The crawl answers Ctrl-C itself, and needs the site until it has stopped.
        signal.signal(signal.SIGINT, lambda *_: None)
        return subprocess.call([sys.executable, "-m", "crawlproj", *words])


if __name__ == "__main__":
    sys.exit(main())

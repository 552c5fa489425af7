"""Serves the small site in demo/site on loopback and crawls it. Arguments go to the crawl."""

import signal
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

SITE = Path(__file__).parent / "site"


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


def main():
    handler = partial(QuietHandler, directory=SITE)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        print("No SEED was given, so this is the demo site, with a short delay.", file=sys.stderr)
        words = ["crawl", "site", "-a", f"seed=http://127.0.0.1:{server.server_port}/"]
        words += ["-s", "DOWNLOAD_DELAY=0.1", *sys.argv[1:]]
        # The crawl answers Ctrl-C itself, and needs the site until it has stopped.
        signal.signal(signal.SIGINT, lambda *_: None)
        return subprocess.call([sys.executable, "-m", "crawlproj", *words])


if __name__ == "__main__":
    sys.exit(main())

"""`python -m demo.serve` serves the manual's sites until Ctrl-C."""

import argparse
import signal
import sys

from demo.server import serving

parser = argparse.ArgumentParser(prog="python -m demo.serve", description=__doc__)
parser.add_argument("port", type=int, nargs="?", default=8000)
try:
    with serving(parser.parse_args().port) as port:
        print(f"Serving the demo at http://localhost:{port}/ until Ctrl-C.", flush=True)
        signal.pause()
except KeyboardInterrupt:
    pass
except OSError as error:
    sys.exit(f"Error: {error.strerror}. Name another port, as in: python -m demo.serve 8001")

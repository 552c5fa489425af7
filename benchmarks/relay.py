"""Puts a server some milliseconds away: `python -m benchmarks.relay PORT SECONDS`.

It prints the port that leads there. SECONDS is added to each round trip.
"""

import asyncio
import subprocess
import sys
from contextlib import contextmanager, suppress

from tests.needs import ROOT


@contextmanager
def far_away(port, seconds):
    command = [sys.executable, "-m", __name__, str(port), str(seconds)]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE) as relay:
        try:
            yield int(relay.stdout.readline())
        finally:
            relay.kill()


async def _carry(reader, writer, delay):
    later = asyncio.get_running_loop().call_later
    with suppress(OSError):
        while data := await reader.read(1 << 20):
            later(delay, writer.write, data)
    later(delay, writer.close)


async def _serve(port, seconds):
    async def relay(from_client, to_client):
        from_server, to_server = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(
            _carry(from_client, to_server, seconds / 2), _carry(from_server, to_client, seconds / 2)
        )

    server = await asyncio.start_server(relay, "127.0.0.1", 0)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(_serve(int(sys.argv[1]), float(sys.argv[2])))

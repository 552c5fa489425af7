"""Loopback servers that send exactly the bytes they are given, and a short way to fetch."""

import asyncio
import functools
import socket
import ssl
from contextlib import asynccontextmanager, contextmanager, suppress
from types import SimpleNamespace

import pytest
import trustme
import uvloop

from crawlproj.errors import FetchError
from crawlproj.net.addresses import AddressGuard
from crawlproj.net.client import Client

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi"


def on_uvloop(test):
    @functools.wraps(test)
    def run(*args, **kwargs):
        uvloop.run(test(*args, **kwargs))

    return run


@asynccontextmanager
async def listening(handle, tls=None, address="127.0.0.1"):
    """Runs `handle(reader, writer)` for each connection."""
    site = SimpleNamespace(connections=0, open=set(), requests=[])

    async def accept(reader, writer):
        site.connections += 1
        site.open.add(asyncio.current_task())
        with suppress(OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
            await handle(reader, writer)
        writer.close()
        site.open.discard(asyncio.current_task())

    server = await asyncio.start_server(accept, address, 0, ssl=tls)
    site.port = server.sockets[0].getsockname()[1]
    site.url = f"{'https' if tls else 'http'}://{address}:{site.port}/"
    try:
        yield site
    finally:
        server.close()
        for task in site.open:
            task.cancel()


@asynccontextmanager
async def serving(*answers, tls=None):
    """Gives each connection's requests these answers in turn (bytes or a handler), then closes."""

    async def handle(reader, writer):
        for answer in answers:
            site.requests.append(await reader.readuntil(b"\r\n\r\n"))
            if callable(answer):
                await answer(reader, writer)
            else:
                writer.write(answer)

    async with listening(handle, tls) as site:
        yield site


async def hang(reader, writer):
    await reader.read()


@contextmanager
def closed_port():
    with socket.socket() as sock:
        sock.bind(("127.0.0.1", 0))
        yield sock.getsockname()[1]


def trusted_tls(monkeypatch, folder, names=("127.0.0.1", "localhost"), **options):
    """A server's TLS context, signed by an authority that SSL_CERT_FILE names."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(folder / "ca.pem"))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(*names, **options).configure_cert(context)
    return context


@asynccontextmanager
async def new_client(**options):
    client = Client(**{"guard": AddressGuard(True), "verify_certificates": True} | options)
    try:
        yield client
    finally:
        await client.close()


async def fetch(url, client=None, **options):
    if client is None:
        async with new_client() as client:
            return await fetch(url, client, **options)
    defaults = {
        "method": "GET",
        "headers": [],
        "body": b"",
        "proxy": None,
        "timeout": 10,
        "max_size": 10_000_000,
        "wants_body": lambda content_type: True,
        "on_send": lambda: None,
    }
    return await client.fetch(url, **defaults | options)


async def failure(url, client=None, **options):
    with pytest.raises(FetchError) as caught:
        await fetch(url, client, **options)
    return caught.value


async def until(condition):
    async with asyncio.timeout(10):
        while not condition():
            await asyncio.sleep(0.005)

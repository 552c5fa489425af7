"""Serves a generated Web as cheaply as Python can, since it shares the cores with the crawler."""

import asyncio
import os
import re
import resource
import socket
import ssl
import time
from contextlib import suppress

import trustme
import uvloop
from isal import igzip

from benchmarks.web import address_of, host_at

_LIFETIME = 3600
_HOSTS_PER_CERTIFICATE = 25
_PAGE = re.compile(r"/(?:(\d+)\.html)?")
_ROBOTS = b"User-agent: *\nDisallow: /private/\n"
_TAG = b'"unchanging"'


class _Connection(asyncio.Protocol):
    def __init__(self, web, address, port, log):
        self._web, self._address, self._port, self._log = web, address, port, log
        self._host = host_at(address)
        self._latency = (self._host == 0 and web.first_host_latency) or web.latency
        self._unread = b""

    def connection_made(self, transport):
        self._transport = transport

    def data_received(self, data):
        now = time.time()
        *heads, self._unread = (self._unread + data).split(b"\r\n\r\n")
        for head in heads:
            path = head.split(b" ", 2)[1].decode()
            status, headers, body = self._answer(path, head)
            answer = b"HTTP/1.1 %d X\r\n%bContent-Length: %d\r\n\r\n" % (status, headers, len(body))
            self._log.append((now, status, len(answer) + len(body), self._address + path))
            if self._latency:
                asyncio.get_running_loop().call_later(self._latency, self._send, answer + body)
            else:
                self._send(answer + body)

    def _answer(self, path, head):
        page = _PAGE.fullmatch(path)
        if not page:
            is_robots = path == "/robots.txt"
            return (200, b"Content-Type: text/plain\r\n", _ROBOTS) if is_robots else (404, b"", b"")
        if _TAG in head:
            return 304, b"", b""
        body = self._web.html(self._host, int(page[1] or 0), self._port)
        headers = b"Content-Type: text/html; charset=utf-8\r\nETag: %b\r\n" % _TAG
        if self._web.gzip and b"gzip" in head:
            return 200, headers + b"Content-Encoding: gzip\r\n", igzip.compress(body, 1)
        return 200, headers, body

    def _send(self, answer):
        if not self._transport.is_closing():
            self._transport.write(answer)


def _listen():
    """One socket for all of 127.0.0.0/8. Tied to the loopback device, it hears nothing else."""
    listener = socket.socket()
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
    listener.bind(("", 0))
    listener.listen(4096)
    listener.setblocking(False)
    return listener


def _tls_contexts(web, authority_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(authority_path)
    contexts = []
    for first in range(0, web.hosts, _HOSTS_PER_CERTIFICATE):
        addresses = map(address_of, range(first, first + _HOSTS_PER_CERTIFICATE))
        contexts.append(ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))
        authority.issue_cert(*addresses).configure_cert(contexts[-1])
    return contexts


async def _serve(web, parent, authority_path):
    loop, listener, log, opening = asyncio.get_running_loop(), _listen(), [], set()
    contexts = _tls_contexts(web, authority_path) if web.tls else None
    orphaned = asyncio.Event()

    async def open_connection(client):
        address, port = client.getsockname()
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        context = contexts and contexts[host_at(address) // _HOSTS_PER_CERTIFICATE]
        with suppress(OSError):
            await loop.connect_accepted_socket(
                lambda: _Connection(web, address, port, log), client, ssl=context
            )

    def accept():
        with suppress(BlockingIOError):
            while True:
                task = loop.create_task(open_connection(listener.accept()[0]))
                opening.add(task)
                task.add_done_callback(opening.discard)

    def hand_over_log():
        try:
            # The loop has made the pipe non-blocking, and a long log does not fit in it.
            os.set_blocking(parent.fileno(), True)
            parent.recv()
            parent.send(log)
            log.clear()
        except EOFError, OSError:
            orphaned.set()

    port = listener.getsockname()[1]
    web.html(0, 0, port)  # Makes the text, which no crawler should have to wait for.
    loop.add_reader(listener, accept)
    loop.add_reader(parent.fileno(), hand_over_log)
    parent.send(port)
    with suppress(TimeoutError):
        await asyncio.wait_for(orphaned.wait(), _LIFETIME)


def serve(web, parent, authority_path):
    """Tells `parent` the port, then answers each message with the log. Ends when it has gone."""
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    uvloop.run(_serve(web, parent, authority_path))

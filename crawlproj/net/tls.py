"""TLS as browsers speak it: their ciphers, their reading of wildcards, and resumed sessions."""

import asyncio
import ssl
from collections import OrderedDict
from collections.abc import Sequence
from typing import Any

from crawlproj.errors import Error, FetchError
from crawlproj.net.connection import Connection

REMEMBERED_SESSIONS = 512

# The suites of TLS 1.2, best first. Python's own list lacks those that old servers need.
_CIPHERS = (
    "@SECLEVEL=2:ECDHE+AESGCM:ECDHE+CHACHA20:ECDHE+AES:kRSA+AESGCM:kRSA+AES:!AESCCM:!aNULL:!PSK"
)
# What OpenSSL's versions call an answer that is not TLS at all.
_NOT_TLS = frozenset(
    {"WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE", "PACKET_LENGTH_TOO_LONG", "UNKNOWN_PROTOCOL"}
)
# OpenSSL's X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT, ..._LOCALLY and ..._VERIFY_LEAF_SIGNATURE.
_ISSUER_UNKNOWN = (2, 20, 21)
# The fetch's own deadline applies, not the loop's 60 s.
_NO_HANDSHAKE_TIMEOUT = 86_400.0


class NoTls(FetchError):
    """The server answered the handshake with something that is not TLS."""

    def __init__(self) -> None:
        super().__init__(Error.TLS, "the server does not speak TLS")


class HandshakeFailed(FetchError):
    """The server speaks TLS or hung up, and its certificate is not the cause."""


class UnknownIssuer(FetchError):
    """The certificates that the server sent do not reach a trusted root. `chain` has their DER."""

    def __init__(self, detail: str, chain: Sequence[bytes]) -> None:
        super().__init__(Error.TLS, detail)
        self.chain = chain


class _Handshake(ssl.SSLObject):
    """Adds the server's certificates to the error that refuses them."""

    def do_handshake(self) -> None:
        try:
            super().do_handshake()
        except ssl.SSLCertVerificationError as error:
            error.chain = self.get_unverified_chain()  # type: ignore[attr-defined]
            raise

    def getpeercert(self, binary_form: bool = False) -> Any:
        """The event loop would have each certificate decoded, though few are ever read."""
        return super().getpeercert(True) if binary_form else None


class _Context(ssl.SSLContext):
    """Offers each host its last session, which the event loop has no argument for."""

    sslobject_class = _Handshake
    sessions: OrderedDict[str, ssl.SSLSession]

    def wrap_bio(self, *args: Any, **named: Any) -> ssl.SSLObject:
        # A session is offered once, so one that upsets a server cannot do so again.
        named["session"] = self.sessions.pop(named["server_hostname"], None)
        return super().wrap_bio(*args, **named)


class Tls:
    """Sets up TLS on open connections, and holds what is trusted."""

    def __init__(self, verify_certificates: bool) -> None:
        self._verify_certificates = verify_certificates
        self._contexts: dict[tuple[bool, bool, bool], _Context] = {}
        self._intermediates: set[bytes] = set()

    async def start(
        self, plain: Connection, host: str, *, direct: bool, all_groups: bool
    ) -> Connection:
        """The secure connection that takes the plain one's place. A failure closes both.

        Without `all_groups` the key exchange is P-256 alone, which TLS 1.3 requires of every
        server. OpenSSL's own list begins with a post-quantum key, and takes three times the CPU.
        """
        if plain.transport is None or not plain.is_connected():
            raise FetchError(Error.CONNECT, "the connection closed before the TLS handshake")
        name = host.strip("[]").removesuffix(".")
        # OpenSSL lets no wildcard cover a host with an underscore. Browsers do.
        we_check_name = self._verify_certificates and "_" in name
        connection = Connection()
        transport = None
        try:
            transport = await asyncio.get_running_loop().start_tls(
                plain.transport,
                connection,
                self._context(we_check_name, direct, all_groups),
                server_hostname=name,
                ssl_handshake_timeout=_NO_HANDSHAKE_TIMEOUT,
            )
        except (OSError, ValueError) as error:
            raise _handshake_failure(error) from None
        finally:
            if transport is None:
                plain.abort()
        if transport is None:
            raise HandshakeFailed(Error.CONNECT, "the connection closed during the TLS handshake")
        connection.connection_made(transport)
        connection.address, connection.tls = plain.address, transport.get_extra_info("ssl_object")
        if we_check_name and not _covers(connection.tls, name):
            connection.abort()
            raise FetchError(Error.TLS, f"bad certificate: it is not valid for '{name}'")
        return connection

    def remember_session(self, tls: ssl.SSLObject) -> None:
        """Call this once the server has answered: TLS 1.3 sends its ticket after the handshake."""
        context, name, session = tls.context, tls.server_hostname, tls.session
        if isinstance(context, _Context) and name and session:
            context.sessions[name] = session
            if len(context.sessions) > REMEMBERED_SESSIONS:
                context.sessions.popitem(last=False)

    def add_intermediates(self, certificates: Sequence[bytes]) -> None:
        """Let chains pass through these, which must have been traced to a trusted root."""
        for certificate in set(certificates) - self._intermediates:
            self._intermediates.add(certificate)
            for context in self._contexts.values():
                context.load_verify_locations(cadata=certificate)

    def _context(self, we_check_name: bool, direct: bool, all_groups: bool) -> _Context:
        # Proxied connections have their own, as a resumed session would tell the site who calls.
        key = (we_check_name, direct, all_groups)
        if key not in self._contexts:
            context = self._contexts[key] = _Context(ssl.PROTOCOL_TLS_CLIENT)
            context.sessions = OrderedDict()
            context.set_alpn_protocols(["http/1.1"])
            context.set_ciphers(_CIPHERS)
            if not all_groups:
                context.set_ecdh_curve("prime256v1")
            # Browsers still talk to servers that predate secure renegotiation (RFC 5746).
            context.options |= ssl.OP_LEGACY_SERVER_CONNECT
            context.check_hostname = self._verify_certificates and not we_check_name
            if self._verify_certificates:
                context.load_default_certs()
                for certificate in self._intermediates:
                    context.load_verify_locations(cadata=certificate)
            else:
                context.verify_mode = ssl.CERT_NONE
        return self._contexts[key]


def _covers(tls: Any, host: str) -> bool:
    certificate: Any = ssl.SSLObject.getpeercert(tls)
    names = {name.lower() for kind, name in certificate.get("subjectAltName", ()) if kind == "DNS"}
    parent = host.partition(".")[2]
    return host in names or ("." in parent and f"*.{parent}" in names)


def _handshake_failure(error: OSError | ValueError) -> FetchError:
    if isinstance(error, ssl.SSLCertVerificationError):
        detail = f"bad certificate: {error.verify_message}"
        if error.verify_code in _ISSUER_UNKNOWN and (chain := getattr(error, "chain", None)):
            return UnknownIssuer(detail, chain)
        return FetchError(Error.TLS, detail)
    if isinstance(error, ssl.SSLError):
        if error.reason in _NOT_TLS:
            return NoTls()
        reason = (error.reason or "no reason given").lower().replace("_", " ")
        return HandshakeFailed(Error.TLS, f"the TLS handshake failed: {reason}")
    if isinstance(error, ValueError):
        return FetchError(Error.TLS, "the host's name cannot be used with TLS")
    return HandshakeFailed(Error.CONNECT, "the connection closed during the TLS handshake")

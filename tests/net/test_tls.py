"""Ciphers, host names, resumed sessions, and chains that the server sends only part of."""

import ssl
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta

import pytest
import trustme
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    pkcs7,
)

from crawlproj.errors import Error
from crawlproj.net import resolver
from crawlproj.net.addresses import AddressGuard
from tests.net.wire import (
    OK,
    failure,
    fetch,
    listening,
    new_client,
    on_uvloop,
    serving,
    trusted_tls,
)
from tests.proxies import microsocks, tinyproxy


@pytest.fixture(autouse=True)
def every_name_is_this_machine(monkeypatch):
    monkeypatch.setattr(resolver, "look_up", lambda host: ("127.0.0.1",))


@pytest.mark.parametrize("cipher", ["AES256-SHA", "AES256-GCM-SHA384", "ECDHE-RSA-AES256-SHA"])
@on_uvloop
async def test_a_server_with_one_old_cipher(cipher, monkeypatch, tmp_path):
    tls = trusted_tls(monkeypatch, tmp_path, key_type=trustme.KeyType.RSA)
    tls.maximum_version = ssl.TLSVersion.TLSv1_2
    tls.set_ciphers(cipher)
    async with serving(OK, tls=tls) as site:
        assert (await fetch(site.url)).body == b"hi"


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
@pytest.mark.parametrize("group", ["X25519", "secp384r1"])
@on_uvloop
async def test_a_server_with_one_key_exchange(group, version, monkeypatch, tmp_path):
    tls = trusted_tls(monkeypatch, tmp_path, key_type=trustme.KeyType.RSA)
    tls.maximum_version = version
    tls.set_ecdh_curve(group)
    async with serving(OK, tls=tls) as site:
        assert (await fetch(site.url)).body == b"hi"
    assert len(site.requests) == 1


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
@on_uvloop
async def test_sessions_are_resumed_but_never_through_a_proxy(version, monkeypatch, tmp_path):
    async def say_whether_resumed(reader, writer):
        resumed = writer.get_extra_info("ssl_object").session_reused
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n%d" % resumed)

    tls = trusted_tls(monkeypatch, tmp_path)
    tls.maximum_version = version
    with microsocks() as socks:
        async with serving(say_whether_resumed, tls=tls) as site, new_client() as client:
            routes = [None, None, socks.url, socks.url, None]
            resumed = [(await fetch(site.url, client, proxy=proxy)).body for proxy in routes]
    assert resumed == [b"0", b"1", b"0", b"0", b"1"]


class Signed:
    """A key with its certificate: a server's if it has a host, and otherwise an authority's."""

    def __init__(self, name, issuer=None, *, host=None, issuer_url=None, issuer_name=None):
        self.key = ec.generate_private_key(ec.SECP256R1())
        self.name = x509.Name.from_rfc4514_string(f"CN={name}")
        issuer, now = issuer or self, datetime.now(UTC)
        builder = (
            x509.CertificateBuilder()
            .subject_name(self.name)
            .issuer_name(x509.Name.from_rfc4514_string(issuer_name) if issuer_name else issuer.name)
            .public_key(self.key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - timedelta(hours=1))
            .not_valid_after(now + timedelta(hours=1))
            .add_extension(x509.BasicConstraints(host is None, None), critical=True)
        )
        if host:
            builder = builder.add_extension(
                x509.SubjectAlternativeName([x509.DNSName(host)]), False
            )
        if issuer_url:
            place = x509.AccessDescription(
                x509.OID_CA_ISSUERS, x509.UniformResourceIdentifier(issuer_url)
            )
            builder = builder.add_extension(x509.AuthorityInformationAccess([place]), False)
        self.certificate = builder.sign(issuer.key, SHA256())
        self.der = self.certificate.public_bytes(Encoding.DER)
        self.pem = self.certificate.public_bytes(Encoding.PEM)

    def alone(self, folder):
        """A server's context that sends this certificate and no other."""
        key = self.key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        (folder / "server.pem").write_bytes(self.pem + key)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(folder / "server.pem")
        return context


@pytest.fixture
def root(monkeypatch, tmp_path):
    root = Signed("root")
    (tmp_path / "root.pem").write_bytes(root.pem)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "root.pem"))
    return root


@pytest.mark.parametrize(
    ("certified", "host", "trusted", "opens"),
    [
        ("*.blogs.test", "_ann_b.blogs.test", True, True),
        ("ann_b.blogs.test", "ann_b.blogs.test", True, True),
        ("*.my_blogs.test", "ann.my_blogs.test", True, True),
        ("*.blogs.test", "ann_b.blogs.test", False, False),
        ("*.blogs.test", "ann_b.other.test", True, False),
        ("*.blogs.test", "ann_b.deep.blogs.test", True, False),
        ("*.test", "ann_b.test", True, False),
        ("bob_b.blogs.test", "ann_b.blogs.test", True, False),
    ],
)
@on_uvloop
async def test_hosts_with_underscores(certified, host, trusted, opens, root, tmp_path):
    tls = Signed("site", root if trusted else None, host=certified).alone(tmp_path)
    async with serving(OK, tls=tls) as site:
        url = f"https://{host}:{site.port}/"
        if opens:
            assert (await fetch(url)).body == b"hi"
        else:
            assert ((await failure(url)).kind, site.requests) == (Error.TLS, [])


@asynccontextmanager
async def repository():
    """Serves its `files`: bytes as they are, and a text as a redirect to there."""

    async def handle(reader, writer):
        site.requests.append(request := await reader.readuntil(b"\r\n\r\n"))
        file = site.files.get(request.split()[1].decode()[1:], b"not a certificate")
        if isinstance(file, str):
            writer.write(b"HTTP/1.1 302 Found\r\nLocation: %b\r\n\r\n" % file.encode())
        else:
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n" + file)

    async with listening(handle) as site:
        site.files = {}
        yield site


def site_signed_by(issuer, issuer_url, folder):
    leaf = Signed("site", issuer, host="localhost", issuer_url=issuer_url)
    return serving(OK, tls=leaf.alone(folder))


@on_uvloop
async def test_missing_certificates_are_fetched_once_in_any_format(root, tmp_path):
    async with repository() as authority, new_client() as client:
        top = Signed("top", root)
        middle = Signed("middle", top, issuer_url=f"{authority.url}top")
        low = Signed("low", middle, issuer_url=f"{authority.url}middle")
        bundle = pkcs7.serialize_certificates([top.certificate, root.certificate], Encoding.DER)
        authority.files = {"moved": "/low", "low": low.der, "middle": middle.pem, "top": bundle}
        headers = [("User-Agent", "bot"), ("Cookie", "s3cret")]
        for _ in range(2):
            async with site_signed_by(low, f"{authority.url}moved", tmp_path) as site:
                reply = await fetch(f"https://localhost:{site.port}/", client, headers=headers)
            assert reply.body == b"hi"
    assert len(authority.requests) == 4
    assert all(b"bot" in request and b"s3cret" not in request for request in authority.requests)


@pytest.mark.parametrize(
    "fault", ["own root", "own root in disguise", "not an authority", "junk", "endless"]
)
@on_uvloop
async def test_a_download_is_not_trusted_for_itself(fault, root, tmp_path):
    async with repository() as authority, new_client() as client:
        issuer = {
            "own root": Signed("rogue"),
            # OpenSSL compares names without regard to case, so it sees a root here too.
            "own root in disguise": Signed("rogue", issuer_name="CN=ROGUE"),
            "not an authority": Signed("rogue", root, host="rogue.test"),
        }.get(fault, Signed("middle", root))
        authority.files["it"] = {"junk": b"\x30\x03abc", "endless": "/it"}.get(fault, issuer.der)
        async with site_signed_by(issuer, f"{authority.url}it", tmp_path) as site:
            for _ in range(2):
                error = await failure(f"https://localhost:{site.port}/", client)
                assert error.kind is Error.TLS and "bad certificate" in str(error)
    assert authority.requests and not site.requests


@on_uvloop
async def test_a_certificate_is_fetched_through_the_sites_proxy(root, tmp_path):
    middle = Signed("middle", root)
    with tinyproxy() as proxy:
        async with repository() as authority:
            authority.files["it"] = middle.der
            async with site_signed_by(middle, f"{authority.url}it", tmp_path) as site:
                reply = await fetch(f"https://localhost:{site.port}/", proxy=proxy.url)
    assert reply.body == b"hi"
    assert [b"tinyproxy" in request for request in authority.requests] == [True]


@on_uvloop
async def test_a_certificate_cannot_lead_to_a_private_address(root, tmp_path):
    guard, middle = AddressGuard(False), Signed("middle", root)
    # With a public seed as well, the seed's own address is the only loopback one allowed.
    for seed in ("localhost", "public.test"):
        guard.add_seed(seed)
    guard.note_answer("public.test", ["8.8.8.8"])
    async with (
        listening(None, address="127.0.0.2") as inner,
        site_signed_by(middle, f"{inner.url}it", tmp_path) as site,
        new_client(guard=guard) as client,
    ):
        error = await failure(f"https://localhost:{site.port}/", client)
    assert (error.kind, inner.connections) == (Error.TLS, 0)

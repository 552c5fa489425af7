"""Completes a certificate chain that a server sends only part of, as browsers do.

A certificate names the URL of its issuer's (RFC 5280, Authority Information Access). Anyone can
write such a URL and answer it, so a download counts only once it is traced to a trusted root.
"""

import ssl
import warnings
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import lru_cache

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, pkcs7
from cryptography.x509.oid import AuthorityInformationAccessOID
from OpenSSL import crypto

from crawlproj.urls import resolve

MAX_DOWNLOADS = 5

_READERS: list[Callable[[bytes], list[x509.Certificate]]] = [
    lambda data: [x509.load_der_x509_certificate(data)],
    x509.load_pem_x509_certificates,
    pkcs7.load_der_pkcs7_certificates,
    pkcs7.load_pem_pkcs7_certificates,
]


async def find_intermediates(
    chain: Sequence[bytes], download: Callable[[str], Awaitable[bytes]]
) -> list[bytes]:
    """The certificates between the server's, which is the chain's first, and a trusted root.

    Empty if there is no such path. All are in DER. `download` gives no bytes if it fails.
    """
    if not (known := _read(chain[0])):
        return []
    known += [certificate for data in chain[1:] for certificate in _read(data)]
    asked: set[str] = set()
    while len(asked) < MAX_DOWNLOADS:
        # The last certificate is the nearest to a root, unless the server sent a wrong one.
        urls = (url for certificate in reversed(known) for url in _issuer_urls(certificate))
        if not (url := next((url for url in urls if url not in asked), None)):
            break
        asked.add(url)
        known += _read(await download(url))
        if path := _path_to_a_root(known):
            return path[1:-1]
    return []


def _read(data: bytes) -> list[x509.Certificate]:
    for reader in _READERS:
        # The library warns of flaws that authorities' certificates have always had.
        with suppress(Exception), warnings.catch_warnings(action="ignore"):
            return reader(data)
    return []


def _issuer_urls(certificate: x509.Certificate) -> list[str]:
    try:
        places = certificate.extensions.get_extension_for_class(x509.AuthorityInformationAccess)
    except Exception:  # There is none, or one of the extensions is malformed.
        return []
    return [
        url
        for place in places.value
        if place.access_method == AuthorityInformationAccessOID.CA_ISSUERS
        and isinstance(place.access_location, x509.UniformResourceIdentifier)
        and (url := resolve(place.access_location.value))
    ]


def _path_to_a_root(certificates: list[x509.Certificate]) -> list[bytes]:
    """From the first certificate, through any of the others. Empty if there is none."""
    trusted = ssl.get_default_verify_paths()
    try:
        first, *others = map(crypto.X509.from_cryptography, certificates)
        check = crypto.X509StoreContext(_roots(trusted.cafile, trusted.capath), first, others)
        path = check.get_verified_chain()
    except crypto.X509StoreContextError, crypto.Error:
        return []
    return [step.to_cryptography().public_bytes(Encoding.DER) for step in path]


@lru_cache(maxsize=1)
def _roots(file: str | None, folder: str | None) -> crypto.X509Store:
    store = crypto.X509Store()
    store.load_locations(file, folder)
    return store

"""HTTPS origins that a crawl trusts, and a search of its output for secrets."""

import gzip

import trustme


def certificate(folder, *names):
    """A server's certificate, and the environment in which it is trusted."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "authority.pem")
    return authority.issue_cert(*names), {"SSL_CERT_FILE": str(folder / "authority.pem")}


def leaks(result, *secrets, feeds=()):
    """Where in the job folder, the feeds and the console any of the secrets stands."""
    places = {"console": (result.stdout + result.stderr).encode()}
    for path in (*result.folder.rglob("*"), *feeds):
        if path.is_file():
            data = path.read_bytes()
            places[path.name] = gzip.decompress(data) if path.suffix == ".gz" else data
    assert "crawl.log" in places
    return [(name, s) for name, data in places.items() for s in secrets if s.encode() in data]

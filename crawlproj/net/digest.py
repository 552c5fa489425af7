"""HTTP Digest authentication (RFC 7616, and the older RFC 2069). It does no I/O."""

import hashlib
import re
import secrets
from collections.abc import Iterator, Sequence

# Strongest first, by the names in a challenge.
_HASHES = {"SHA-512-256": "sha512_256", "SHA-256": "sha256", "MD5": "md5"}
# A scheme's name, or a parameter with its quoted or bare value.
_WORD = re.compile(r'([^\s,="]+)(?:\s*(=)\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*)))?')
_ESCAPED = re.compile(r"\\(.)")


class DigestLogin:
    """A user's login for one origin, with the challenge that the origin last made."""

    def __init__(self, login: bytes) -> None:
        """`login` is user:password."""
        # Latin-1 lets any bytes pass through text unchanged.
        self._user, _, self._password = login.decode("latin-1").partition(":")
        self._challenge: dict[str, str] = {}
        self._count = 0

    def accept(self, www_authenticate: Sequence[bytes]) -> bool:
        """Take the strongest challenge of a 401. False if it has none that can be answered."""
        offered = [one for value in www_authenticate for one in _challenges(value)]
        for algorithm in _HASHES:
            for challenge in offered:
                if _hash_name(challenge) == algorithm and "nonce" in challenge:
                    if challenge["nonce"] != self._challenge.get("nonce"):
                        self._count = 0
                    self._challenge = challenge
                    return True
        return False

    def authorization(self, method: str, target: str, body: bytes = b"") -> bytes | None:
        """The header for a request of this path and query. None before the first challenge."""
        if not (challenge := self._challenge):
            return None

        def digest(*parts: str) -> str:
            data = ":".join(parts).encode("latin-1")
            return hashlib.new(_HASHES[_hash_name(challenge)], data).hexdigest()

        self._count += 1
        realm, nonce = challenge.get("realm", ""), challenge["nonce"]
        count, own_nonce = f"{self._count:08x}", secrets.token_hex(16)
        secret = digest(self._user, realm, self._password)
        if challenge.get("algorithm", "").lower().endswith("-sess"):
            secret = digest(secret, nonce, own_nonce)
        quoted, bare = {"username": self._user, "realm": realm, "nonce": nonce, "uri": target}, {}
        if offers := challenge.get("qop", "").lower().replace(",", " ").split():
            qop = "auth" if "auth" in offers else "auth-int"
            covered = [] if qop == "auth" else [digest(body.decode("latin-1"))]
            request = digest(method, target, *covered)
            quoted["response"] = digest(secret, nonce, count, own_nonce, qop, request)
            quoted["cnonce"], bare["qop"], bare["nc"] = own_nonce, qop, count
        else:
            quoted["response"] = digest(secret, nonce, digest(method, target))
        if challenge.get("userhash", "").lower() == "true":
            quoted["username"], bare["userhash"] = digest(self._user, realm), "true"
        if "opaque" in challenge:
            quoted["opaque"] = challenge["opaque"]
        if "algorithm" in challenge:
            bare["algorithm"] = challenge["algorithm"]
        fields = [f'{name}="{_escape(value)}"' for name, value in quoted.items()]
        fields += [f"{name}={value}" for name, value in bare.items()]
        return f"Digest {', '.join(fields)}".encode("latin-1")


def _challenges(header: bytes) -> Iterator[dict[str, str]]:
    """The parameters of each Digest challenge. One header may list several schemes."""
    found: list[tuple[str, dict[str, str]]] = []
    for name, equals, quoted, bare in _WORD.findall(header.decode("latin-1")):
        if not equals:
            found.append((name.lower(), {}))
        elif found:
            found[-1][1][name.lower()] = bare or _ESCAPED.sub(r"\1", quoted)
    return (parameters for scheme, parameters in found if scheme == "digest")


def _hash_name(challenge: dict[str, str]) -> str:
    return challenge.get("algorithm", "MD5").upper().removesuffix("-SESS")


def _escape(text: str) -> str:
    return text.replace("\\", "\\\\").replace('"', '\\"')

"""The hello, the keys that come of two of them, and what two daemons must agree on."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import msgpack
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from a2hapd.protocol.session import Session

HELLO_MARK = 0xFF  # a datagram's first byte; no session counts that high
HELLO_HEADER_BYTES = 13  # the mark and a random nonce
NO_OFFER = bytes(32)

Terms = Mapping[str, str | int | float]
RandomBytes = Callable[[int], bytes]


class Hello(NamedTuple):
    offer: bytes  # the sender's unused public key
    mine: bytes  # the pair of offers that the sender holds (a call) or proposes (an answer)
    yours: bytes
    proof: bytes  # an empty data packet of the session held, or nothing
    role: str
    terms: Terms
    notes: Terms

    @property
    def is_answer(self) -> bool:
        return self.mine == self.offer


class HelloCipher:
    """Hellos under the shared key."""

    def __init__(self, key: bytes, random_bytes: RandomBytes) -> None:
        self._cipher = AESGCM(HKDF(SHA256(), 32, b"", b"a2hapd hello").derive(key))
        self._random_bytes = random_bytes

    def seal(self, hello: Hello) -> bytes:
        nonce = self._random_bytes(HELLO_HEADER_BYTES - 1)
        return bytes([HELLO_MARK]) + nonce + self._cipher.encrypt(nonce, msgpack.packb(hello), None)

    def open(self, datagram: bytes) -> Hello | None:
        try:
            body = self._cipher.decrypt(datagram[1:HELLO_HEADER_BYTES], datagram[HELLO_HEADER_BYTES:], None)
            # A later version may add fields, and must still be told that it is one.
            hello = Hello(*msgpack.unpackb(body)[: len(Hello._fields)])
        except (InvalidTag, ValueError, TypeError, KeyError):
            return None
        if tuple(map(type, hello)) != (bytes, bytes, bytes, bytes, str, dict, dict):
            return None
        return hello if len(hello.offer) == len(hello.mine) == len(NO_OFFER) else None


class Offer:
    """An X25519 key for one session. A hello that echoes it was made after it: that is freshness."""

    def __init__(self, random_bytes: RandomBytes) -> None:
        self._private = X25519PrivateKey.from_private_bytes(random_bytes(32))
        self.public = self._private.public_key().public_bytes_raw()

    def agree(self, theirs: bytes, key: bytes, called: bool) -> Session | None:
        """None if their offer is one of the few points that would fix the secret."""
        try:
            secret = self._private.exchange(X25519PublicKey.from_public_bytes(theirs))
        except ValueError:
            return None
        offers = self.public + theirs if called else theirs + self.public
        keys = HKDF(SHA256(), 64, key, b"a2hapd session" + offers).derive(secret)
        return Session(keys[:32], keys[32:]) if called else Session(keys[32:], keys[:32])


def name_mismatch(role: str, terms: Terms, hello: Hello) -> str | None:
    if hello.role == role:
        return f"both daemons are {role}s"
    differences = [
        f"{name} is {_spell(terms.get(name))} here and {_spell(hello.terms.get(name))} at the {hello.role}"
        for name in {**terms, **hello.terms}
        if terms.get(name) != hello.terms.get(name)
    ]
    return "".join(filter(str.isprintable, "; ".join(differences))) or None


def _spell(value: object) -> str:
    return "unset" if value is None else str(value).removesuffix(".0")

"""proto/security-vectors.json, against the product and against proto/security.md followed step by step."""

import hmac
import json
from pathlib import Path

import msgpack
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from a2hapd.protocol.channel import Channel

VECTORS = json.loads((Path(__file__).parents[2] / "proto" / "security-vectors.json").read_text())
KEY = bytes.fromhex(VECTORS["key"])
SIDES = ["connector", "binder"]


def channel(name):
    side = VECTORS[name]
    draws = map(bytes.fromhex, side["random"])
    return Channel(
        KEY, side["role"], name == "connector", VECTORS["terms"], side["notes"], lambda _: next(draws)
    )


def test_the_product_sends_these_bytes():
    sides = {name: channel(name) for name in SIDES}
    hello = sides["connector"].poll(0)
    for receiver, expected in zip(["binder", "connector", "binder"], VECTORS["hellos"], strict=True):
        assert hello.hex() == expected
        sides[receiver].open(hello, 0)
        hello = sides[receiver].reply
    assert hello is None
    for packet in VECTORS["data"]:
        datagram = sides[packet["from"]].seal(bytes.fromhex(packet["payload"]))
        assert datagram.hex() == packet["datagram"]
        assert sides[SIDES[packet["from"] == "connector"]].open(datagram, 0).hex() == packet["payload"]


def hkdf(secret, salt, info):
    extracted = hmac.digest(salt, secret, "sha256")
    first = hmac.digest(extracted, info + b"\1", "sha256")
    return [first, hmac.digest(extracted, first + info + b"\2", "sha256")]


def test_the_specification_gives_these_bytes():
    draws = [list(map(bytes.fromhex, VECTORS[name]["random"])) for name in SIDES]
    private = [X25519PrivateKey.from_private_bytes(each) for each in (draws[0][0], draws[1][0], draws[0][2])]
    c, b, c_next = (each.public_key().public_bytes_raw() for each in private)
    hello_key = hkdf(KEY, b"", b"a2hapd hello")[0]
    session_keys = hkdf(private[0].exchange(private[1].public_key()), KEY, b"a2hapd session" + c + b)
    assert hello_key.hex() == VECTORS["hello_key"]
    assert [key.hex() for key in session_keys] == VECTORS["session_keys"]

    def data(side, counter, payload):
        return counter.to_bytes(6) + AESGCM(session_keys[side]).encrypt(counter.to_bytes(12), payload, None)

    def hello(side, nonce, *fields):
        about = VECTORS[SIDES[side]]
        body = msgpack.packb([*fields, about["role"], VECTORS["terms"], about["notes"]])
        return "ff" + (nonce + AESGCM(hello_key).encrypt(nonce, body, None)).hex()

    assert VECTORS["hellos"] == [
        hello(0, draws[0][1], c, bytes(32), bytes(32), b""),
        hello(1, draws[1][1], b, b, c, b""),
        hello(0, draws[0][3], c_next, c, b, data(0, 1, b"")),
    ]
    for packet in VECTORS["data"]:
        sealed = data(SIDES.index(packet["from"]), packet["counter"], bytes.fromhex(packet["payload"]))
        assert sealed.hex() == packet["datagram"]

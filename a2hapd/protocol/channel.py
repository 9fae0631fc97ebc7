"""An authenticated, encrypted channel to one peer. proto/security.md specifies it.

payload = channel.open(datagram, now_ns)      # for every datagram received
if channel.newest:
    transport.trust_sender()
if payload is None:                           # only now can `generation` and `peer_notes` have changed
    if channel.reply:
        transport.reply(channel.reply)

if hello := channel.poll(now_ns):             # every 10 ms or more often; then look at `mismatch`
    transport.dial(hello)
"""

import os

from a2hapd.protocol.handshake import (
    HELLO_HEADER_BYTES,
    HELLO_MARK,
    NO_OFFER,
    Hello,
    HelloCipher,
    Offer,
    RandomBytes,
    Terms,
    name_mismatch,
)
from a2hapd.protocol.keys import KEY_BYTES
from a2hapd.protocol.limits import MAX_DATAGRAM_BYTES, MAX_PAYLOAD_BYTES, OVERHEAD_BYTES
from a2hapd.protocol.session import Session

GUARD_NS = 100_000_000  # a session heard this lately cannot be replaced
SILENCE_NS = 120_000_000  # the connector sends hellos after this much silence
HELLO_INTERVAL_NS = 19_000_000  # every other poll at 10 ms, also when a poll is a little early
REFUSAL_NS = 100_000_000  # the connector tells the binder of a mismatch for this long before its caller
REMEMBERED_HELLOS = 4096
_LONG_AGO_NS = -(1 << 62)


class Channel:
    """`terms` must be equal on both sides and roles must differ; `notes` are only passed on.

    Without a key, a public one stands in: the same code runs, and anyone may be the peer.
    """

    def __init__(
        self,
        key: bytes | None,
        role: str,
        connects: bool,
        terms: Terms,
        notes: Terms,
        random_bytes: RandomBytes = os.urandom,
    ) -> None:
        self.newest = False  # the datagram last opened is the peer's latest word: trust its sender
        self.reply: bytes | None = None  # after `open` gave None: what to send back, if anything
        self.generation = 0  # counts sessions
        self.peer_notes: Terms = {}
        self.mismatch: str | None = None  # why the latest peer was refused
        self.rejected = 0  # datagrams that were forged, damaged, repeated, oversize or of a past session

        self._key = key or bytes(KEY_BYTES)
        self._role, self._terms, self._notes = role, terms, notes
        self._connects = connects
        self._random_bytes = random_bytes
        self._hellos = HelloCipher(self._key, random_bytes)
        self._known_hellos: dict[bytes, None] = {}  # their nonces, oldest first
        self._offer = Offer(random_bytes)
        self._pair = (NO_OFFER, NO_OFFER)  # the offers last agreed on or refused: mine, the peer's
        self._session: Session | None = None
        self._refusal: str | None = None
        self._heard_ns = self._hello_ns = self._paired_ns = _LONG_AGO_NS

    def seal(self, payload: bytes) -> bytes | None:
        """The datagram to send, or None while there is no session."""
        if len(payload) > MAX_PAYLOAD_BYTES:
            raise ValueError(f"a payload of {len(payload)} bytes is over the limit of {MAX_PAYLOAD_BYTES}")
        return self._session.seal(payload) if self._session else None

    def open(self, datagram: bytes, now_ns: int) -> bytes | None:
        """The payload of an authentic data packet not seen before; None for everything else."""
        self.newest = False
        self.reply = None
        if OVERHEAD_BYTES <= len(datagram) <= MAX_DATAGRAM_BYTES:
            if datagram[0] == HELLO_MARK:
                if hello := self._new_hello(datagram):
                    self._on_hello(hello, now_ns)
                    return None
            elif (payload := self._open_data(datagram, now_ns)) is not None:
                return payload
        self.rejected += 1
        return None

    def poll(self, now_ns: int) -> bytes | None:
        """A hello, when one is due."""
        if not self._connects or now_ns - self._heard_ns < SILENCE_NS:
            return None
        if now_ns - self._paired_ns >= REFUSAL_NS:
            self.mismatch = self._refusal
        return self._call(now_ns) if now_ns - self._hello_ns >= HELLO_INTERVAL_NS else None

    def _open_data(self, packet: bytes, now_ns: int) -> bytes | None:
        session = self._session
        if session is None or (payload := session.open(packet)) is None:
            return None
        if session.newest:
            self.newest = True
            self._heard_ns = now_ns
        return payload

    def _new_hello(self, datagram: bytes) -> Hello | None:
        """A replayed hello draws no second answer. The peer's are all new, so none of them waits."""
        nonce = datagram[:HELLO_HEADER_BYTES]
        if nonce in self._known_hellos or not (hello := self._hellos.open(datagram)):
            return None
        self._known_hellos[nonce] = None
        if len(self._known_hellos) > REMEMBERED_HELLOS:
            del self._known_hellos[next(iter(self._known_hellos))]
        return hello

    def _on_hello(self, hello: Hello, now_ns: int) -> None:
        if (hello.yours, hello.mine) == self._pair and hello.mine != NO_OFFER:
            # An outage is no reason for new keys. But the peer may have moved, with no data to say so.
            if len(hello.proof) == OVERHEAD_BYTES:
                self._open_data(hello.proof, now_ns)
        elif now_ns - self._heard_ns < GUARD_NS or hello.offer == self._offer.public:
            self.rejected += 1  # an attempt to take over, or this side's own hello reflected
        elif hello.yours == self._offer.public:
            self._adopt(hello, now_ns)
        elif not hello.is_answer and (not self._connects or self._role >= hello.role):
            # Both sides may connect, to a relay. If both answered, their sessions would cross.
            self.reply = self._hello(self._offer.public, hello.offer, b"")

    def _adopt(self, hello: Hello, now_ns: int) -> None:
        session = self._offer.agree(hello.mine, self._key, called=hello.is_answer)
        if session is None:
            self.rejected += 1
            return
        self._pair = (self._offer.public, hello.mine)
        self._offer = Offer(self._random_bytes)  # used once, so no key and nonce ever meet again
        self._paired_ns, self._heard_ns = now_ns, _LONG_AGO_NS
        self._refusal = name_mismatch(self._role, self._terms, hello)
        self._session = None if self._refusal else session
        self.mismatch = None if self._connects else self._refusal
        if self._session:
            self.generation += 1
            self.peer_notes = hello.notes
            self.newest = True
        if hello.is_answer:
            self.reply = self._call(now_ns)

    def _call(self, now_ns: int) -> bytes:
        self._hello_ns = now_ns
        return self._hello(*self._pair, self.seal(b"") or b"")

    def _hello(self, mine: bytes, yours: bytes, proof: bytes) -> bytes:
        hello = Hello(self._offer.public, mine, yours, proof, self._role, self._terms, self._notes)
        return self._hellos.seal(hello)

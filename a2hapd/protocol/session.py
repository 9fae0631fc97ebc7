"""Data packets under one connection's keys: a 6-byte counter, then AES-256-GCM."""

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

WINDOW_PACKETS = 2048  # how far behind the newest a packet may be
_WINDOW_MASK = (1 << WINDOW_PACKETS) - 1
_NONCE_PADDING = bytes(6)


class Session:
    def __init__(self, sending_key: bytes, receiving_key: bytes) -> None:
        self._encrypt = AESGCM(sending_key).encrypt
        self._decrypt = AESGCM(receiving_key).decrypt
        self._sent = 0
        self._highest = 0
        self._seen = 0  # bit n: the packet n behind the highest
        self.newest = False  # whether the packet last opened was the newest so far

    def seal(self, payload: bytes) -> bytes:
        self._sent += 1
        counter = self._sent.to_bytes(6)
        return counter + self._encrypt(_NONCE_PADDING + counter, payload, None)

    def open(self, packet: bytes) -> bytes | None:
        """The payload; None, and no change of state, if the packet is forged, repeated or too old."""
        counter = packet[:6]
        behind = self._highest - int.from_bytes(counter)
        if behind >= 0 and (behind >= WINDOW_PACKETS or self._seen >> behind & 1):
            return None
        try:
            payload = self._decrypt(_NONCE_PADDING + counter, packet[6:], None)
        except InvalidTag:
            return None
        self.newest = behind < 0
        if behind < 0:
            self._highest -= behind
            self._seen = (self._seen << -behind & _WINDOW_MASK) | 1 if -behind < WINDOW_PACKETS else 1
        else:
            self._seen |= 1 << behind
        return payload

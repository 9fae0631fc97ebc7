"""The secure channel on a socket: packets of words go in and come out."""

from a2hapd.compiled import Ints
from a2hapd.config import Config
from a2hapd.errors import UserError
from a2hapd.protocol.channel import Channel
from a2hapd.protocol.handshake import Terms
from a2hapd.protocol.keys import load_key
from a2hapd.protocol.payload import pack_words, unpack_words
from a2hapd.transport.address import is_loopback
from a2hapd.transport.opening import open_transport

_BURST_DATAGRAMS = 64  # of strangers', after which the tick comes first


def key_for(config: Config) -> bytes | None:
    if config.key_file:
        return load_key(config.key_file)
    if not is_loopback(config.url):
        raise UserError(
            f"{config.url} is reachable from other hosts, so it needs a key: "
            "run 'a2hapd keygen FILE', copy the file to both hosts, and pass --key-file FILE"
        )
    return None


class Link:
    def __init__(self, config: Config, role: str, terms: Terms, notes: Terms) -> None:
        self.url, key = config.url, key_for(config)
        self.channel = Channel(key, role, bool(config.connect), terms, notes)
        self.transport = open_transport(self.url, bool(config.bind))

    def receive(self, now_ns: int) -> Ints | None:
        """The peer's next packet, or None if none is waiting. Call it again after sending."""
        channel, transport = self.channel, self.transport
        for _ in range(_BURST_DATAGRAMS):
            datagram = transport.receive()
            if datagram is None:
                break
            payload = channel.open(datagram, now_ns)
            if channel.newest:
                transport.trust_sender()
            if payload:
                return unpack_words(payload)
            if channel.reply:
                transport.reply(channel.reply)
        return None

    def send(self, words: Ints, copies: int) -> None:
        payload = pack_words(words)
        for _ in range(copies):
            if datagram := self.channel.seal(payload):
                self.transport.send(datagram)

    def call_peer(self, now_ns: int) -> None:
        """Every 10 ms: on the connecting side, sends a hello if the peer has gone quiet."""
        if hello := self.channel.poll(now_ns):
            self.transport.dial(hello)

    def close(self) -> None:
        self.transport.close()

"""A packet's words as msgpack, and the terms on which two endpoints can work together."""

from array import array

import msgpack
import numpy as np

from a2hapd.codec.settings import CodecSettings
from a2hapd.compiled import Ints
from a2hapd.protocol.handshake import Terms
from a2hapd.protocol.wire import PROTOCOL_VERSION

_NO_WORDS = np.zeros(0, np.int64)
_pack = msgpack.Packer().pack


def pack_words(words: Ints) -> bytes:
    payload: bytes = _pack(words.tolist())
    return payload


def unpack_words(payload: bytes) -> Ints:
    """Anything but an array of integers gives no words, which an endpoint rejects."""
    try:
        return np.frombuffer(array("q", msgpack.unpackb(payload)), np.int64)
    except (ValueError, TypeError, OverflowError):
        return _NO_WORDS


def terms_of(settings: CodecSettings, model_fingerprint: str) -> Terms:
    """All that decides the shown force. The engine is not among it: both give the same bits."""
    return {
        "protocol version": PROTOCOL_VERSION,
        "policy": settings.policy,
        "estimator": settings.estimator_in_use,
        "model": model_fingerprint if settings.estimator_in_use == "varxhap" else "none",
        "weber": settings.weber,
        "kappa": settings.kappa,
        "max_silence_ms": settings.max_silence_ms,
    }

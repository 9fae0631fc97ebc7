"""Every number that training sets, laid out as in the model file: a change needs a new format version."""

from a2hapd.codec.encoder import Encoder
from a2hapd.codec.network import Network
from a2hapd.compiled import Struct


class Weights(Struct):
    network: Network
    encoder: Encoder

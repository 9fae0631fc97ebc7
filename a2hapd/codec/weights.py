"""Every number that training sets, laid out as in the model file: a change needs a new format version."""

from typing import Annotated

from a2hapd.codec.encoder import Encoder
from a2hapd.codec.network import INPUTS, SHAPES, Network, Singles
from a2hapd.compiled import Struct

LEAD_VECTORS = SHAPES + 5
LEAD_CLUES = 2 * INPUTS + LEAD_VECTORS + 7
LEAD_WIDTH = 96


class Forecaster(Struct):
    first: Annotated[Singles, LEAD_CLUES + 1, LEAD_WIDTH]
    second: Annotated[Singles, LEAD_WIDTH + 1, LEAD_WIDTH]
    last: Annotated[Singles, LEAD_WIDTH + 1, LEAD_VECTORS]


class Weights(Struct):
    network: Network  # on both sides
    encoder: Encoder  # on the teleoperator
    forecaster: Forecaster  # on the operator, for looking ahead

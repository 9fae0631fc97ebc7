"""VarxHAP's streaming network: the compiled engine. `training/script.py` is the same in TorchScript.

Weights and activations are multiples of 2⁻¹² and bounded, so every float64 sum of products is exact
in any order, and functions come from tables. Any engine on any host therefore gives the same bits.
"""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from a2hapd.codec.layers import dense
from a2hapd.compiled import Floats, Struct, kernel
from a2hapd.vectors import clamp

Singles = NDArray[np.float32]

GRID = 4096.0
MAX_WEIGHT = 8.0
MAX_ACTIVATION = 8.0

# The inputs are force features, the sender's code, then motion features. Each branch also reads the code.
FEATURES, CODE = 7, 9
BRANCH_INPUTS = FEATURES + CODE
INPUTS = BRANCH_INPUTS + FEATURES
UNITS = 16
KEY = 8
ATTENDED_LAGS = (0, 1, 3, 7)
RING = 8
EMBEDDING = 12
FUSED = 32
SHAPES = 11  # the mean head weighs this many force vectors; the last output is the log-variance

# The network runs every tick, but deep into a silence its state moves on only at these ages, in ticks
# since the update. So 128 steps of training cover two seconds.
STEP_AGES = np.cumsum(np.repeat([1, 4, 16, 64], [56, 24, 24, 24]))
STEPS, OLDEST_TICKS = len(STEP_AGES), int(STEP_AGES[-1])
STEP_AT_AGE = np.searchsorted(STEP_AGES, np.arange(OLDEST_TICKS + 1)).astype(np.uint8)

EMBEDDING_AT = INPUTS
HIDDEN_AT = EMBEDDING_AT + EMBEDDING
ATTENDED_AT = HIDDEN_AT + 2 * UNITS
JOINED = ATTENDED_AT + KEY
STATE = 2 * UNITS + RING * 2 * KEY  # both branches' units, then keys and values, newest first

TANH_STEPS, TANH_REACH = 256, 5
EXP_STEPS, EXP_REACH = 64, 8


class Network(Struct):
    """A layer's last row is its bias. A branch's columns are its reset, update and candidate gates."""

    force_input: Annotated[Singles, BRANCH_INPUTS + 1, 3 * UNITS]
    force_hidden: Annotated[Singles, UNITS + 1, 3 * UNITS]
    motion_input: Annotated[Singles, BRANCH_INPUTS + 1, 3 * UNITS]
    motion_hidden: Annotated[Singles, UNITS + 1, 3 * UNITS]
    query: Annotated[Singles, UNITS + 1, KEY]
    key_value: Annotated[Singles, UNITS + 1, 2 * KEY]
    fusion: Annotated[Singles, JOINED + 1, FUSED]
    heads: Annotated[Singles, FUSED + 1, SHAPES + 1]
    embedding: Annotated[Singles, STEPS, EMBEDDING]
    tanh: Annotated[Singles, 2 * TANH_REACH * TANH_STEPS + 1]
    exp: Annotated[Singles, 2 * EXP_REACH * EXP_STEPS + 1]


class Activations(Struct):
    """Scratch space. The caller fills the first INPUTS of `joined`, and reads `outputs`."""

    joined: Annotated[Floats, JOINED]
    from_input: Annotated[Floats, 3 * UNITS]
    from_hidden: Annotated[Floats, 3 * UNITS]
    query: Annotated[Floats, KEY]
    key_value: Annotated[Floats, 2 * KEY]
    attention: Annotated[Floats, len(ATTENDED_LAGS)]
    fused: Annotated[Floats, FUSED]
    outputs: Annotated[Floats, SHAPES + 1]
    spare_state: Annotated[Singles, STATE]


@kernel
def on_grid(value: float) -> float:
    """Never gives -0.0."""
    return float(np.floor(clamp(value, -MAX_ACTIVATION, MAX_ACTIVATION) * GRID + 0.5) / GRID)


@kernel
def exp(network: Network, value: float) -> float:
    index = np.uint32(clamp(value, -EXP_REACH, EXP_REACH) * EXP_STEPS + (EXP_REACH * EXP_STEPS + 0.5))
    return np.float64(network.exp[index])


@kernel
def _tanh(network: Network, value: float) -> float:
    index = np.uint32(clamp(value, -TANH_REACH, TANH_REACH) * TANH_STEPS + (TANH_REACH * TANH_STEPS + 0.5))
    return np.float64(network.tanh[index])


@kernel
def _finish_gru(network: Network, scratch: Activations, hidden: Floats) -> None:
    gates, recurrent = scratch.from_input, scratch.from_hidden
    for i in range(2 * UNITS):
        gates[i] = 0.5 + 0.5 * _tanh(network, 0.5 * (gates[i] + recurrent[i]))
    for i in range(UNITS):
        gates[i] = _tanh(network, gates[2 * UNITS + i] + gates[i] * recurrent[2 * UNITS + i])
    for i in range(UNITS):
        hidden[i] = on_grid(gates[i] + gates[UNITS + i] * (hidden[i] - gates[i]))


@kernel
def _attend(network: Network, scratch: Activations, ring: Singles) -> None:
    """The force branch asks; the motion branch's recent states answer."""
    dense(network.query, scratch.joined[HIDDEN_AT:], scratch.query)
    dense(network.key_value, scratch.joined[HIDDEN_AT + UNITS :], scratch.key_value)
    for i in range((RING - 1) * 2 * KEY - 1, -1, -1):
        ring[i + 2 * KEY] = ring[i]
    for i in range(2 * KEY):
        ring[i] = on_grid(scratch.key_value[i])

    best, total = -np.inf, 0.0
    for slot, lag in enumerate(ATTENDED_LAGS):
        score = 0.0
        for i in range(KEY):
            score += scratch.query[i] * ring[lag * 2 * KEY + i]
        scratch.attention[slot] = score
        best = max(best, score)
    for slot in range(len(ATTENDED_LAGS)):
        scratch.attention[slot] = exp(network, scratch.attention[slot] - best)
        total += scratch.attention[slot]
    for i in range(KEY):
        value = 0.0
        for slot, lag in enumerate(ATTENDED_LAGS):
            value += scratch.attention[slot] * ring[lag * 2 * KEY + KEY + i]
        scratch.joined[ATTENDED_AT + i] = on_grid(value / total)


@kernel
def step_compiled(network: Network, scratch: Activations, state: Singles, step: int) -> None:
    joined = scratch.joined
    for i in range(EMBEDDING):
        joined[EMBEDDING_AT + i] = network.embedding[step, i]
    for i in range(2 * UNITS):
        joined[HIDDEN_AT + i] = state[i]

    dense(network.force_input, joined, scratch.from_input)
    dense(network.force_hidden, joined[HIDDEN_AT:], scratch.from_hidden)
    _finish_gru(network, scratch, joined[HIDDEN_AT:])
    dense(network.motion_input, joined[FEATURES:], scratch.from_input)
    dense(network.motion_hidden, joined[HIDDEN_AT + UNITS :], scratch.from_hidden)
    _finish_gru(network, scratch, joined[HIDDEN_AT + UNITS :])
    for i in range(2 * UNITS):
        state[i] = joined[HIDDEN_AT + i]
    _attend(network, scratch, state[2 * UNITS :])

    dense(network.fusion, joined, scratch.fused)
    for i in range(FUSED):
        scratch.fused[i] = on_grid(max(scratch.fused[i], 0.0))
    dense(network.heads, scratch.fused, scratch.outputs)
    for i in range(SHAPES + 1):
        scratch.outputs[i] = on_grid(scratch.outputs[i])

"""The two packets, as arrays of integers. proto/README.md specifies them; msgpack carries them."""

import math
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from a2hapd.compiled import Floats, Ints, Struct, kernel
from a2hapd.protocol.limits import MAX_PAYLOAD_BYTES, OVERHEAD_BYTES
from a2hapd.units import (
    COMMAND_SIZE,
    MAX_POSITION_M,
    MAX_VELOCITY_M_S,
    POSITION_STEPS_PER_M,
    VELOCITY_STEPS_PER_M_S,
)
from a2hapd.vectors import clamp

PROTOCOL_VERSION = 1
FIRST_TICK = -100  # ticks below 0 measure the link's delay, and are not played
MAX_TICK = 2**40
LATE_TICKS = 32  # an update that is later than this is discarded, so older ticks are settled
MASK_TICKS = 62
DIGEST_TICKS = 32
MIN_DEPTH, MAX_DEPTH = 4, 16  # how many of the newest commands and receipts a packet repeats
RECEIPT_TICKS = 2048  # how far back receipts can be asked for

# A command packet: this header, then blocks of commands, of receipts, and of receipts asked for again.
COMMAND_FLAGS, HELD_MASK, SETTLED_TICK, DIGEST, COMMAND_HEADER = range(5)
FINAL, TOO_SLOW = 1, 2

# A force packet: this header, then the update's words, or none.
FORCE_TICK, FORCE_FLAGS, DEPTH, REPAIR_AGE, REPAIR_COUNT, FORCE_HEADER = range(6)
KEYFRAME, POOR, KEEPALIVE, MISMATCH = 1, 2, 4, 8

# A command row is the command in steps, then 1 if the device gave none.
ABSENT = COMMAND_SIZE
COMMAND_WIDTH = COMMAND_SIZE + 1
# A receipt row: the shown force, the copies that came in time, and output minus shown.
SHOWN, COPIES, OUTPUT_OFFSET, RECEIPT_WIDTH = 0, 3, 4, 7

_STEPS_PER_UNIT = (POSITION_STEPS_PER_M,) * 3 + (VELOCITY_STEPS_PER_M_S,) * 3 + (1_000_000,) * 5 + (1,)
_LARGEST = (MAX_POSITION_M,) * 3 + (MAX_VELOCITY_M_S,) * 3 + (1.0,) * 4 + (100.0, 2.0**31 - 1)
_BLOCK_HEADER = 3
_MAX_WORD_BYTES = 9


class Packet(Struct):
    size: int
    payload_bytes: int
    words: Annotated[Ints, MAX_PAYLOAD_BYTES]


class Block(Struct):
    """Rows for consecutive ticks, newest first."""

    newest_tick: int
    count: int
    rows: Annotated[NDArray[np.int32], MAX_DEPTH, COMMAND_WIDTH]


@kernel
def quantise_command(command: Floats, row: NDArray[np.int32]) -> None:
    for i in range(COMMAND_SIZE):
        row[i] = math.floor(clamp(command[i], -_LARGEST[i], _LARGEST[i]) * _STEPS_PER_UNIT[i] + 0.5)


@kernel
def restore_command(row: NDArray[np.int32], command: Floats) -> None:
    for i in range(COMMAND_SIZE):
        command[i] = row[i] / _STEPS_PER_UNIT[i]


@kernel
def _word_bytes(word: int) -> int:
    """What msgpack spends on an integer."""
    if -32 <= word < 128:
        return 1
    magnitude = word if word >= 0 else -2 * word - 1
    return 2 if magnitude < 2**8 else 3 if magnitude < 2**16 else 5 if magnitude < 2**32 else 9


@kernel
def datagram_bytes(words: Ints) -> int:
    """A packet's size once packed and sealed."""
    total = OVERHEAD_BYTES + (1 if len(words) < 16 else 3)
    for word in words:
        total += _word_bytes(word)
    return total


@kernel
def begin_packet(packet: Packet) -> None:
    packet.size = 0
    packet.payload_bytes = 3


@kernel
def put(packet: Packet, word: int) -> None:
    packet.words[packet.size] = word
    packet.size += 1
    packet.payload_bytes += _word_bytes(word)


@kernel
def put_block(packet: Packet, ring: NDArray[np.int32], newest_tick: int, count: int) -> int:
    """Append up to `count` rows of a ring indexed by tick; return how many fitted.

    Each row goes as its difference from the one before, less the last columns if all are zero.
    """
    width = 0
    for age in range(count):
        row = ring[(newest_tick - age) % len(ring)]
        for column in range(width, len(row)):
            if row[column] != 0:
                width = column + 1
    start = packet.size
    put(packet, newest_tick)
    put(packet, count)
    put(packet, width)
    for age in range(count):
        # Room stays for the headers of the blocks that follow.
        if packet.payload_bytes + (width + 2 * _BLOCK_HEADER) * _MAX_WORD_BYTES > MAX_PAYLOAD_BYTES:
            packet.words[start + 1] = age
            return age
        row, newer = ring[(newest_tick - age) % len(ring)], ring[(newest_tick - age + 1) % len(ring)]
        for column in range(width):
            put(packet, np.int64(row[column]) - (newer[column] if age else 0))  # type: ignore[arg-type]
    return count


@kernel
def skip_block(words: Ints, start: int) -> int:
    """Where the block at `start` ends, or past the packet's end if it is malformed."""
    if start + _BLOCK_HEADER <= len(words):
        tick, count, width = words[start], words[start + 1], words[start + 2]
        if FIRST_TICK <= tick <= MAX_TICK and 0 <= count <= MAX_DEPTH and 0 <= width <= COMMAND_WIDTH:
            return int(start + _BLOCK_HEADER + count * width)
    return len(words) + 1


@kernel
def read_block(words: Ints, start: int, block: Block) -> None:
    """Decode a block that `skip_block` found sound."""
    block.newest_tick, block.count, width = words[start], words[start + 1], words[start + 2]
    for age in range(block.count):
        for column in range(COMMAND_WIDTH):
            word = words[start + _BLOCK_HEADER + age * width + column] if column < width else 0
            block.rows[age, column] = word + (block.rows[age - 1, column] if age else 0)

"""The force that was shown when the motion was last much the same. People touch the same spot again."""

from typing import Annotated

from a2hapd.codec.material import M_S, SPEED, M
from a2hapd.compiled import Floats, Struct, Vector, kernel

SLOTS, SLOT_TICKS = 512, 3
NEAR_M, NEAR_M_S = 1e-4, 0.015


class Recall(Struct):
    ticks: int
    places: Annotated[Floats, 6, SLOTS]  # position and velocity, in units of "near"
    forces_n: Annotated[Floats, SLOTS, 3]
    likeness: Annotated[Floats, SLOTS]

    force_n: Vector  # the answer: the force then
    earlier_n: Vector  # and the force a horizon before it
    distance: float  # of the best matches, in units of "near"


@kernel
def _place(motion: Floats, index: int) -> float:
    return float(motion[index] * (M / NEAR_M if index < SPEED else M_S / NEAR_M_S))


@kernel
def memorise(recall: Recall, motion: Floats, force_n: Floats) -> None:
    slot = recall.ticks // SLOT_TICKS % SLOTS
    for i in range(6):
        recall.places[i, slot] = _place(motion, i)
    for i in range(3):
        recall.forces_n[slot, i] = force_n[i]
    recall.ticks += 1


@kernel
def recollect(recall: Recall, motion: Floats, horizon_ticks: int) -> None:
    """A mean weighted by the inverse sixth power of distance, which moves smoothly with the motion."""
    likeness, filled = recall.likeness, min((recall.ticks - 1) // SLOT_TICKS + 1, SLOTS)
    likeness.fill(1.0)
    for i in range(6):
        place, places = _place(motion, i), recall.places[i]
        for slot in range(SLOTS):
            likeness[slot] += (places[slot] - place) ** 2
    for slot in range(SLOTS):
        likeness[slot] = 1 / (likeness[slot] * likeness[slot] * likeness[slot])

    recall.force_n.fill(0.0)
    recall.earlier_n.fill(0.0)
    total, behind = likeness[:filled].sum(), (horizon_ticks + 1) // SLOT_TICKS
    kept = 0.0
    for slot in range(filled):
        if likeness[slot] > 1e-4 * total:
            kept += likeness[slot]
            for i in range(3):
                recall.force_n[i] += likeness[slot] * recall.forces_n[slot, i]
                recall.earlier_n[i] += likeness[slot] * recall.forces_n[(slot - behind) % SLOTS, i]
    for i in range(3):
        recall.force_n[i] /= kept
        recall.earlier_n[i] /= kept
    recall.distance = total ** (-1 / 6)

"""The sender's network. It condenses the true force's history into an update's trends and code."""

import math
from typing import Annotated

import numpy as np

from a2hapd.codec.course import TRENDS
from a2hapd.codec.history import BINS, ECHOES, EDGES, FORCE, History
from a2hapd.codec.identify import Fit
from a2hapd.codec.layers import activate, dense, mix
from a2hapd.codec.material import M_S, SMOOTH, SPEED, M, squash
from a2hapd.codec.network import CODE, Singles
from a2hapd.compiled import Floats, Struct, kernel
from a2hapd.units import BOUND_FLOOR_N, TICK_S
from a2hapd.vectors import distance, dot, norm

GAPS = BINS - 1
GAP_TICKS = (EDGES[2:] - EDGES[:-2]) / 2  # between the middles of neighbouring bins
PER_GAP = 5
CLUES = PER_GAP * GAPS + ECHOES + 26
VECTORS = 2 * GAPS + 2
WIDTH = 128
ANSWERS = CODE + TRENDS * VECTORS


class Encoder(Struct):
    first: Annotated[Singles, CLUES + 1, WIDTH]
    second: Annotated[Singles, WIDTH + 1, WIDTH]
    last: Annotated[Singles, WIDTH + 1, ANSWERS]


class Evidence(Struct):
    clues: Annotated[Floats, CLUES]  # none depends on the frame
    vectors_n: Annotated[Floats, VECTORS, 3]  # each trend is a weighted sum of these


class Encoding(Struct):
    first: Annotated[Floats, WIDTH]
    second: Annotated[Floats, WIDTH]
    answers: Annotated[Floats, ANSWERS]  # the code, then each trend's weights
    trends_n: Annotated[Floats, TRENDS, 3]


@kernel
def _describe_past(evidence: Evidence, fit: Fit, bound_n: float) -> None:
    material, vectors = fit.material, evidence.vectors_n
    for gap in range(GAPS):
        newer, older, scale = fit.bins[gap], fit.bins[gap + 1], 1 / math.sqrt(GAP_TICKS[gap])
        change, missed = vectors[gap], vectors[GAPS + gap]
        for i in range(3):
            change[i] = (newer[FORCE + i] - older[FORCE + i]) * scale
            missed[i] = (fit.missed_n[gap, i] - fit.missed_n[gap + 1, i]) * scale
        along = dot(change, material.direction)
        travel_m = (dot(newer, material.normal) - dot(older, material.normal)) * M
        clues = evidence.clues[PER_GAP * gap :]
        clues[0] = 3 * along / bound_n
        clues[1] = 3 * dot(missed, material.direction) / bound_n
        clues[2] = 3 * math.sqrt(max(dot(change, change) - along * along, 0.0)) / bound_n
        clues[3] = 3 * norm(missed) / bound_n
        clues[4] = travel_m / (GAP_TICKS[gap] * TICK_S) / 0.03


@kernel
def gather_evidence(evidence: Evidence, fit: Fit, history: History, bound_n: float, weber: float) -> None:
    material, motion = fit.material, history.motion
    _describe_past(evidence, fit, bound_n)
    for i in range(3):
        evidence.vectors_n[2 * GAPS, i] = material.direction[i] * bound_n
        evidence.vectors_n[2 * GAPS + 1, i] = 0.1 * (history.force_n[i] - history.rest_n[i])

    clues = evidence.clues[PER_GAP * GAPS :]
    for echo in range(1, ECHOES):
        clues[echo] = 2 * history.echoes_n2[echo] / (history.echoes_n2[0] + 1e-12)
    clues[0] = 5 * math.sqrt(history.echoes_n2[0]) / bound_n
    clues = clues[ECHOES:]
    for i in range(9):
        clues[i] = material.scalars[i]
    stiffness_n_m, smooth_m_s = norm(material.stiffness_n_m), dot(material.normal, motion[SMOOTH:]) * M_S
    clues[9] = 5 * math.sqrt(history.energy_n2.sum()) / bound_n
    clues[10] = min(history.held_ticks, 32) / 2
    clues[11] = history.period_ticks - 1
    clues[12] = min(history.period_ticks - history.held_ticks - 1, 4.0) if history.held_ticks < 32 else 0.0
    clues[13] = bound_n / BOUND_FLOOR_N - 1
    clues[14] = 10 * weber
    clues[15] = 0.3 * distance(history.force_n, history.rest_n) / bound_n
    clues[16] = 0.3 * dot(history.force_n, material.direction) / bound_n
    clues[17] = 0.1 * norm(history.contact_n) / bound_n
    clues[18] = 0.0003 * stiffness_n_m / bound_n
    clues[19] = 0.01 * stiffness_n_m * smooth_m_s / bound_n
    clues[20] = (dot(material.normal, motion[SPEED:]) * M_S - smooth_m_s) / 0.005
    clues[21] = norm(motion[SMOOTH:]) * M_S / 0.03
    clues[22] = norm(material.anchor_slip)
    clues[23] = 2 * abs(dot(material.direction, material.normal)) - 1
    clues[24] = 3 * np.sqrt(fit.unexplained)
    clues[25] = min(history.contact_weight, 1000.0) / 500
    for i in range(CLUES):
        evidence.clues[i] = squash(evidence.clues[i])


@kernel
def encode(encoder: Encoder, evidence: Evidence, encoding: Encoding) -> None:
    dense(encoder.first, evidence.clues, encoding.first)
    activate(encoding.first)
    dense(encoder.second, encoding.first, encoding.second)
    activate(encoding.second)
    dense(encoder.last, encoding.second, encoding.answers)
    for i in range(CODE):
        encoding.answers[i] = squash(encoding.answers[i])
    for trend in range(TRENDS):
        mix(encoding.answers[CODE + trend * VECTORS :], evidence.vectors_n, encoding.trends_n[trend])

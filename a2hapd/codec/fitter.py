"""The sender's side of the estimator: it sees every true sample, and says what it learned in each update."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from a2hapd.codec.course import CODE_WORD, MATERIAL_WORD, SHARES_WORD, TRENDS, TRENDS_WORD, VARXHAP_WORDS
from a2hapd.codec.encoder import Encoding, Evidence, encode, gather_evidence
from a2hapd.codec.history import History, remember, share_changes
from a2hapd.codec.identify import Fit, identify
from a2hapd.codec.material import pack_material
from a2hapd.codec.network import CODE
from a2hapd.codec.predictor import HOLD, HOLD_WORDS, LINEAR_WORDS, VARXHAP, Model, Update, force_steps
from a2hapd.codec.triples import pack
from a2hapd.compiled import Floats, Struct, Vector, kernel
from a2hapd.vectors import bound_n


class Fitter(Struct):
    """Never amended, and need not be exact. All zero is the initial state."""

    has_sent: bool
    age_ticks: int
    sent_steps: Annotated[NDArray[np.int32], 3]
    true_steps: Annotated[NDArray[np.int32], 3]

    history: History
    fit: Fit
    evidence: Evidence
    encoding: Encoding
    spare: Vector


@kernel
def observe(fitter: Fitter, model: Model, command: NDArray[np.int32], true_n: Floats) -> None:
    """Every tick."""
    fitter.age_ticks += 1
    if model.estimator == VARXHAP:
        for axis in range(3):
            fitter.true_steps[axis] = force_steps(true_n[axis])
        remember(fitter.history, command, fitter.true_steps)


@kernel
def _compose_course(fitter: Fitter, model: Model, words: NDArray[np.int32]) -> None:
    history, encoding = fitter.history, fitter.encoding
    identify(fitter.fit, history)
    gather_evidence(fitter.evidence, fitter.fit, history, bound_n(history.force_n, model.weber), model.weber)
    encode(model.weights.encoder, fitter.evidence, encoding)
    pack_material(fitter.fit.material, words[MATERIAL_WORD:], fitter.spare)
    share_changes(history, fitter.spare)
    words[SHARES_WORD] = pack(fitter.spare)
    for trend in range(TRENDS):
        words[TRENDS_WORD + trend] = pack(encoding.trends_n[trend])
    for word in range(CODE // 3):
        words[CODE_WORD + word] = pack(encoding.answers[3 * word :])


@kernel
def compose_update(fitter: Fitter, model: Model, true_n: Floats, update: Update) -> None:
    """After this tick's `observe`."""
    words = update.words
    for axis in range(3):
        words[axis] = force_steps(true_n[axis])
    if model.estimator == VARXHAP:
        _compose_course(fitter, model, words)
        update.size = VARXHAP_WORDS
    elif model.estimator == HOLD:
        update.size = HOLD_WORDS
    else:  # the line through the last two updates, as a rise and a run
        for axis in range(3):
            words[3 + axis] = words[axis] - fitter.sent_steps[axis] if fitter.has_sent else 0
            fitter.sent_steps[axis] = words[axis]
        words[6] = min(fitter.age_ticks, 1 << 30)
        update.size = LINEAR_WORDS
    fitter.has_sent = True
    fitter.age_ticks = 0

"""The two engines, and any two hosts, must keep the same bytes."""

import hashlib
import os
import subprocess
import sys

import numpy as np

from a2hapd.codec.model import load_model
from a2hapd.codec.predictor import UPDATE_WORDS, Predictor, Update, apply_update, predict
from a2hapd.compiled import allocate, kernel
from a2hapd.traces.scenes import builtin_scene
from a2hapd.training.replay import Link, play_tick, ticks_of

STEPS = int(os.environ.get("ENGINE_STEPS", 6000))
INT32 = np.iinfo(np.int32)


@kernel
def record(links, models, ticks, updates):
    for index in range(len(ticks)):
        if play_tick(links[0], models[0], ticks[index]):
            updates[index] = links[0].update


@kernel
def receive(predictors, models, commands, updates, states):
    for index in range(len(commands)):
        predict(predictors[0], models[0], commands[index])
        if updates[index].size:
            apply_update(predictors[0], models[0], updates[index])
        states[index] = predictors[0]


def inputs():
    """A real link's commands and updates; in every second block of 500, random and extreme words instead."""
    random = np.random.default_rng(0)
    ticks, updates, links = (
        np.resize(ticks_of(builtin_scene()), STEPS),
        allocate(Update, STEPS),
        allocate(Link),
    )
    links[0].margin = 1
    record(links, load_model(None, "varxhap", "compiled", 0.1)[0], ticks, updates)
    words = random.integers(INT32.min, INT32.max, (STEPS, UPDATE_WORDS + 6))
    words >>= random.integers(0, 32, (STEPS, 1))
    words[::7] = random.choice([INT32.min, INT32.max, 0, -1], words[::7].shape)
    wild = np.arange(STEPS) // 500 % 2 == 1
    commands = ticks["command"].copy()
    commands[wild], updates["words"][wild] = words[wild, :6], words[wild, 6:]
    updates["size"][wild] = UPDATE_WORDS * (random.random(wild.sum()) < 0.1)
    return commands, updates


def states_of(engine, commands, updates):
    states = allocate(Predictor, len(commands))
    receive(allocate(Predictor), load_model(None, "varxhap", engine, 0.1)[0], commands, updates, states)
    return states


def digests(commands, updates):
    states = (states_of(engine, commands, updates) for engine in ("compiled", "torchscript"))
    return [hashlib.sha256(each.view(np.uint8)).hexdigest() for each in states]


def test_engines_agree_bit_for_bit_on_this_and_on_a_plain_processor(tmp_path):
    commands, updates = inputs()
    np.savez(tmp_path / "inputs.npz", commands=commands, updates=updates.view(np.uint8))
    plain = {"ATEN_CPU_CAPABILITY": "default", "MKL_CBWR": "COMPATIBLE", "NUMBA_CPU_NAME": "generic"}
    environment = os.environ | plain | {"PYTHONPATH": os.pathsep.join(sys.path)}
    elsewhere = subprocess.check_output([sys.executable, __file__, tmp_path / "inputs.npz"], env=environment)
    all_four = digests(commands, updates) + elsewhere.decode().split()
    assert all_four == all_four[:1] * 4


def test_any_words_give_a_finite_estimate_on_the_wire_grid():
    states = states_of("compiled", *inputs())
    assert np.abs(states["estimate_n"]).max() <= 10_000
    assert np.array_equal(np.round(states["estimate_n"] * 1e4) / 1e4, states["estimate_n"])
    assert np.isfinite(states["sigma_n"]).all() and (states["sigma_n"] > 0).all()
    assert len(np.unique(states["state"], axis=0)) > STEPS / 2  # the network is really at work


def test_one_update_repairs_a_state_that_missed_all_before_it():
    commands, updates = inputs()
    tick = 1000 + np.flatnonzero(updates["size"][1000:])[3]
    missed = updates.copy()
    missed["size"][:tick] = 0
    whole, repaired = (states_of("compiled", commands, each)[tick + 1 :] for each in (updates, missed))
    assert whole.tobytes() == repaired.tobytes()


if __name__ == "__main__":
    saved = np.load(sys.argv[1])
    print(*digests(saved["commands"], saved["updates"].view(allocate(Update).dtype)))

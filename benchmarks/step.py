"""Time of one estimator step on each engine, from one run: python benchmarks/step.py"""

import time

from a2hapd.codec.fitter import compose_update, observe
from a2hapd.codec.model import load_model
from a2hapd.codec.predictor import Model, apply_update, predict
from a2hapd.compiled import Array, allocate, kernel
from a2hapd.traces.scenes import builtin_scene
from a2hapd.training.replay import Link, Tick, ticks_of

PREDICT, OBSERVE, UPDATE = range(3)


@kernel
def run(links: Array[Link], models: Array[Model], ticks: Array[Tick], parts: int, every: int) -> None:
    link, model = links[0], models[0]
    for index in range(len(ticks)):
        tick = ticks[index]
        predict(link.predictor, model, tick.command)
        if parts >= OBSERVE:
            observe(link.fitter, model, tick.command, tick.true_n)
        if parts >= UPDATE and index % every == 0:
            compose_update(link.fitter, model, tick.true_n, link.update)
            apply_update(link.predictor, model, link.update)


def tick_us(estimator: str, engine: str, parts: int, count: int) -> float:
    """The best of five passes, in CPU time, from the state in mid-contact."""
    models, links, ticks = load_model(None, estimator, engine, 0.1)[0], allocate(Link), SCENE[:count]
    run(links, models, SCENE[:1000], UPDATE, 20)
    seconds = []
    for _ in range(5):
        start = time.process_time()
        run(links, models, ticks, parts, 1)
        seconds.append(time.process_time() - start)
    return min(seconds) / len(ticks) * 1e6


SCENE = ticks_of(builtin_scene())

if __name__ == "__main__":
    compiled, observed, updated = (tick_us("varxhap", "compiled", parts, 20_000) for parts in range(3))
    scripted = tick_us("varxhap", "torchscript", PREDICT, 1000)
    print(f"step, compiled          {compiled:8.2f} µs")
    print(f"step, TorchScript       {scripted:8.2f} µs  ({scripted / compiled:.0f}× the compiled step)")
    print(f"step, linear            {tick_us('linear', 'compiled', PREDICT, 20_000):8.2f} µs")
    print(f"sender, each tick       {observed - compiled:8.2f} µs more")
    print(f"sender, each update     {updated - observed:8.2f} µs more")

"""Loads an estimator."""

from pathlib import Path

from a2hapd.codec.predictor import Model
from a2hapd.compiled import Array, allocate

ESTIMATORS = ("hold", "linear", "varxhap")
ENGINES = ("compiled", "torchscript")


def load_model(path: Path | None, estimator: str, engine: str, weber: float) -> tuple[Array[Model], str]:
    """The model and a fingerprint of its weights. No path means the shipped default."""
    models = allocate(Model)
    models[0].estimator = ESTIMATORS.index(estimator)
    models[0].engine = ENGINES.index(engine)
    models[0].weber = weber
    return models, "none"

"""The model file: a TorchScript archive whose extra files hold the weights, readable without torch."""

import hashlib
import io
import json
import zipfile
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from a2hapd.codec.network import EXP_REACH, EXP_STEPS, GRID, MAX_WEIGHT, Singles
from a2hapd.codec.predictor import Model
from a2hapd.codec.scripted import start_engine
from a2hapd.codec.weights import Weights
from a2hapd.compiled import Array, allocate, dtype_of
from a2hapd.errors import UserError

ESTIMATORS = ("hold", "linear", "varxhap")
ENGINES = ("compiled", "torchscript")
DEFAULT_MODEL = Path(__file__).with_name("default.pt")

FORMAT_VERSION = 1
ABOUT_FILE, WEIGHTS_FILE = "a2hapd.json", "weights.f32"
MAX_FILE_BYTES = 16 << 20


class ModelFile(NamedTuple):
    archive: bytes
    about: dict[str, Any]  # the format version, and how the model was trained
    weights: Any  # a numpy record laid out as `Weights`


def load_model(path: Path | None, estimator: str, engine: str, weber: float) -> tuple[Array[Model], str]:
    """The model and a fingerprint of its weights. No path means the shipped default."""
    if estimator != "varxhap":
        return build_model(None, estimator, weber), "none"
    file = read_model(path or DEFAULT_MODEL)
    models = build_model(file.weights, estimator, weber)
    fingerprint = hashlib.sha256(file.weights.tobytes()).hexdigest()[:15]
    if engine == "torchscript":
        models[0].engine, models[0].script_handle = ENGINES.index(engine), int(fingerprint, 16)
        try:
            start_engine(models[0].script_handle, file.archive)
        except (AttributeError, RuntimeError, ValueError) as error:
            raise UserError(f"{path or DEFAULT_MODEL} is damaged: its TorchScript does not run") from error
    return models, fingerprint


def build_model(weights: Any, estimator: str, weber: float) -> Array[Model]:
    """On the compiled engine. Only VarxHAP needs weights."""
    models = allocate(Model)
    models[0].estimator, models[0].weber = ESTIMATORS.index(estimator), weber
    if weights is not None:
        models[0].weights = weights
    return models


def read_model(path: Path) -> ModelFile:
    try:
        with path.open("rb") as file:
            archive = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise UserError(f"cannot read the model {path}: {error.strerror}") from error
    try:
        extras = _read_extras(archive)
        about = json.loads(extras[ABOUT_FILE])
        if about["format_version"] != FORMAT_VERSION:
            raise UserError(
                f"{path} has model format {about['format_version']!r}; this release reads {FORMAT_VERSION}"
            )
        (weights,) = np.frombuffer(extras[WEIGHTS_FILE], dtype_of(Weights))
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        KeyError,
        RuntimeError,
        TypeError,
        ValueError,
    ) as error:
        raise UserError(f"{path} is damaged, or is not a model made by 'a2hapd train'") from error
    if not _is_exact(weights):
        raise UserError(f"{path} is damaged: its weights are out of range")
    return ModelFile(archive, about, weights)


def _read_extras(archive: bytes) -> dict[str, bytes]:
    with zipfile.ZipFile(io.BytesIO(archive)) as members:
        if max(len(archive), sum(member.file_size for member in members.infolist())) > MAX_FILE_BYTES:
            raise ValueError("too large")
        # Reading every member checks every checksum.
        contents = {name: members.read(name) for name in members.namelist()}
    return {name.partition("/extra/")[2]: content for name, content in contents.items()}


def _is_exact(weights: Any) -> bool:
    """Whether the bounds hold that make the network's sums exact, and every estimate finite."""

    def fits(values: Singles, limit: float) -> bool:
        return bool((np.abs(values) <= limit).all() and (values * GRID % 1 == 0).all())

    network = weights["network"]
    return (
        bool((np.abs(np.frombuffer(weights.tobytes(), np.float32)) < 1e4).all())
        and all(fits(network[name], MAX_WEIGHT) for name in network.dtype.names if name != "exp")
        and fits(network["exp"], 4096)
        and network["exp"][EXP_REACH * EXP_STEPS] == 1
    )

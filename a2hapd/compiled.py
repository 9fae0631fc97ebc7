"""numba, set up once: `@kernel` functions over `Struct` state, cached on disk.

A struct is a numpy record. Kernels pass it to each other by reference. From Python, pass the
array that holds it instead: numba takes 4 µs to unbox a record and 0.1 µs to unbox an array.
"""

import hashlib
import os
import re
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Protocol, TypeVar, cast, get_args, get_origin, get_type_hints

import numba
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Vector = Annotated[Floats, 3]

_PACKAGE = Path(__file__).parent
_IMPORT = re.compile(r"^from a2hapd\.([\w.]+) import (.*)", re.MULTILINE)


class Struct:
    """Declares a record's layout by annotations; `allocate` makes the records.

    A field is `int`, `float`, `bool`, another struct, or `Annotated[array type, *shape]` where the
    array type is an `NDArray[...]` or `Array[SomeStruct]`.
    """


_S = TypeVar("_S", bound=Struct)
_F = TypeVar("_F", bound=Callable[..., Any])


class Array(Protocol[_S]):
    """A numpy array of structs, as the type checker sees it."""

    def __getitem__(self, index: int, /) -> _S: ...
    def __setitem__(self, index: int, value: _S, /) -> None: ...
    def __len__(self) -> int: ...


@cache
def dtype_of(annotation: Any) -> Any:
    """The numpy dtype of a struct, or of one of its fields."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return np.dtype((dtype_of(arguments[0]), arguments[1:]))
    if origin is Array:
        return dtype_of(arguments[0])
    if origin is not None:  # NDArray[scalar]
        return np.dtype(get_args(arguments[-1])[0] if origin is np.ndarray else arguments[0])
    if issubclass(annotation, Struct):
        fields = get_type_hints(annotation, include_extras=True)
        return np.dtype([(name, dtype_of(kind)) for name, kind in fields.items()], align=True)
    return np.dtype(annotation)


@cache  # numba recognises the same dtype object at once, but compares an equal one field by field
def _record_dtype(struct: Any) -> Any:
    return np.dtype((np.record, dtype_of(struct)))


def allocate(struct: type[_S], count: int = 1) -> Array[_S]:
    """Zeroed structs whose fields are attributes in Python too. That access is slow: not per tick."""
    return cast(Array[_S], np.zeros(count, _record_dtype(cast(Any, struct))))


def kernel(function: _F) -> _F:
    """Compile with strict IEEE arithmetic and no heap: a kernel cannot allocate, so it cannot stall."""
    # numba's own cache key misses edits to a callee in another file, so the folder carries that key.
    default_folder = numba.config.CACHE_DIR
    source = Path(str(sys.modules[function.__module__].__file__))
    numba.config.CACHE_DIR = str(cache_root() / source_hash(source))
    try:
        compile_ = numba.njit(cache=True, error_model="numpy", no_cfunc_wrapper=True, _nrt=False)
        return cast(_F, compile_(function))
    finally:
        numba.config.CACHE_DIR = default_folder


def specialise(function: _F, *examples: object) -> _F:
    """Load or compile a kernel now, for these arguments' types, and return it without its type checks.

    Looking up a nested struct's type can cost more than the kernel itself.
    """
    return cast(_F, cast(Any, function).compile(tuple(map(numba.typeof, examples))))


def cache_root() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "a2hapd"


@cache
def source_hash(source: Path) -> str:
    """Hash of a file and of every module of this package that it imports, however indirectly."""
    reached, waiting = {source}, [source]
    while waiting:
        new = _read(waiting.pop())[1] - reached
        reached |= new
        waiting += new
    return hashlib.sha256(b"".join(sorted(_read(path)[0] for path in reached))).hexdigest()[:16]


@cache
def _read(source: Path) -> tuple[bytes, frozenset[Path]]:
    text = source.read_text(encoding="utf-8")
    imported: list[Path] = []
    for module, names in _IMPORT.findall(text):
        path = _PACKAGE.joinpath(*module.split("."))
        files = [path / name for name in names.split(", ")] if path.is_dir() else [path]
        imported += (file.with_suffix(".py") for file in files)
    return hashlib.sha256(text.encode()).digest(), frozenset(filter(Path.exists, imported))

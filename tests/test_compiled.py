import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

import a2hapd
from a2hapd.compiled import Array, Struct, Vector, allocate, kernel
from a2hapd.vectors import copy, norm


class Inner(Struct):
    force_n: Vector
    words: Annotated[NDArray[np.int32], 2, 4]


class Outer(Struct):
    ready: bool
    head: Inner
    history: Annotated[Array[Inner], 5]


@kernel
def remember(outers):
    outer = outers[0]
    outer.history[2] = outer.head
    copy(outer.history[2].force_n, outer.history[3].force_n)
    return norm(outer.history[3].force_n)


def test_kernels_and_python_share_nested_structs():
    outers = allocate(Outer)
    outers[0].head.force_n[:] = 3, 4, 0
    outers[0].head.words[1, 3] = 7
    assert remember(outers) == 5
    assert outers[0].history["words"][2, 1, 3] == 7


def test_cache_notices_an_edit_to_a_callee_in_another_file(tmp_path):
    package = tmp_path / "a2hapd"
    package.mkdir()
    for name in ("__init__.py", "compiled.py"):
        shutil.copy(Path(a2hapd.__file__).with_name(name), package)
    header = "from a2hapd.compiled import kernel\n"
    (package / "caller.py").write_text(
        f"{header}from a2hapd.callee import inner\n@kernel\ndef outer():\n    return inner()\n"
    )
    program = "from a2hapd.caller import outer; print(outer(), len(outer.stats.cache_hits))"

    def run_with(value):
        (package / "callee.py").write_text(f"{header}@kernel\ndef inner():\n    return {value}\n")
        environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache")}
        command = [sys.executable, "-B", "-c", program]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    assert [run_with(1), run_with(1), run_with(2)] == [["1", "0"], ["1", "1"], ["2", "0"]]

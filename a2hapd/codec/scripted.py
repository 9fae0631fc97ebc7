"""The TorchScript engine: kernels call back into Python for the network's step."""

import ctypes
import io
import warnings
from typing import Any

import llvmlite.binding
import numpy as np
from numba import types

from a2hapd.codec.network import INPUTS, SHAPES, STATE, Activations, Singles
from a2hapd.compiled import kernel
from a2hapd.errors import UserError

_FAILED, _DONE, _INTERRUPTED = range(3)


class _Interrupt(KeyboardInterrupt, Exception):
    """Ctrl-C, in the only form that a kernel can raise."""


class _Engine:
    def __init__(self, archive: bytes) -> None:
        try:
            import torch
        except ImportError as error:
            raise UserError("the torchscript engine needs torch: pip install 'a2hapd[torch]'") from error
        torch.set_num_threads(1)
        self.inputs, self.state = np.zeros(INPUTS), np.zeros(STATE, np.float32)
        self._tensors = torch.from_numpy(self.inputs), torch.from_numpy(self.state)
        # The optimising executor recompiles in mid-run, which would stall a tick.
        self._unoptimised = torch.jit.optimized_execution  # type: ignore[attr-defined]
        with warnings.catch_warnings(action="ignore"):  # torch.jit is deprecated
            self._module = torch.jit.load(io.BytesIO(archive))
        self.step(0)

    def step(self, step: int) -> Any:
        with self._unoptimised(False):
            outputs, state = self._module.forward(*self._tensors, step)
        self.state[:] = state.numpy()
        return outputs.numpy().reshape(SHAPES + 1).astype(np.float64)


_engines: dict[int, _Engine] = {}


def start_engine(handle: int, archive: bytes) -> None:
    """Make `step_scripted` work for this handle, in this process."""
    if handle not in _engines:
        _engines[handle] = _Engine(archive)


def _step(handle: int, inputs_at: int, state_at: int, step: int, outputs_at: int) -> int:
    try:
        engine = _engines[handle]
        ctypes.memmove(engine.inputs.ctypes.data, inputs_at, engine.inputs.nbytes)
        ctypes.memmove(engine.state.ctypes.data, state_at, engine.state.nbytes)
        outputs = engine.step(step)
        ctypes.memmove(state_at, engine.state.ctypes.data, engine.state.nbytes)
        ctypes.memmove(outputs_at, outputs.ctypes.data, outputs.nbytes)
    except KeyboardInterrupt:
        return _INTERRUPTED
    except Exception:  # it cannot cross the C boundary; the kernel raises in its place
        return _FAILED
    return _DONE


# Found by name when a kernel is loaded, so cached kernels hold no address.
_callback = ctypes.CFUNCTYPE(*[ctypes.c_int64] * 6)(_step)
llvmlite.binding.add_symbol("a2hapd_step_scripted", ctypes.cast(_callback, ctypes.c_void_p).value)
_call = types.ExternalFunction("a2hapd_step_scripted", types.int64(*[types.int64] * 5))


@kernel
def step_scripted(handle: int, scratch: Activations, state: Singles, step: int) -> None:
    outcome = _call(handle, scratch.joined.ctypes.data, state.ctypes.data, step, scratch.outputs.ctypes.data)
    if outcome == _INTERRUPTED:
        raise _Interrupt
    if outcome != _DONE:
        raise RuntimeError("the TorchScript step failed, or its model was loaded by another process")

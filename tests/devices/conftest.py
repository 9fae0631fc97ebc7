"""The port's two clients behind one interface, and a clock that only the test moves."""

import ctypes
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack
from pathlib import Path

import pytest

from a2hapd.devices import port, port_devices
from a2hapd.devices.port import Command


@pytest.fixture(scope="session")
def compile_c(tmp_path_factory):
    """Finds the header as the docs say to."""
    folder = subprocess.check_output([sys.executable, "-m", "a2hapd.devices.port"], text=True).strip()

    def compile_(source, *flags):
        output = tmp_path_factory.mktemp("c") / source.stem
        strict = ["-O2", "-Wall", "-Wextra", "-Werror"]
        subprocess.run(["cc", *strict, *flags, f"-I{folder}", source, "-o", output], check=True)
        return output

    return compile_


@pytest.fixture(scope="session")
def c_library(compile_c):
    return ctypes.CDLL(compile_c(Path(__file__).with_name("c_client.c"), "-shared", "-fPIC"))


class CClient:
    def __init__(self, library, path, **limits):
        self.library, self.live = library, False
        self.port = ctypes.create_string_buffer(ctypes.c_size_t.in_dll(library, "port_size").value)
        opener = "operator_open" if limits else "robot_open"
        if self.call(opener, bytes(path), *map(ctypes.c_double, limits.values())):
            raise OSError(ctypes.c_char_p.from_buffer(self.port).value.decode())

    def call(self, name, *arguments):
        address = ctypes.c_void_p.in_dll(self.library, name).value
        return ctypes.CFUNCTYPE(ctypes.c_int)(address)(self.port, *arguments)

    def exchange(self, command, force_n=None):
        sent = (ctypes.c_double * 12)(*command[0], *command[1], *command[2], *command[3:])
        force, target = (ctypes.c_double * 3)(*(force_n or (9, 9, 9))), (ctypes.c_double * 12)()
        if force_n is None:
            self.live = bool(self.call("operator_exchange", sent, force))
            return tuple(force)
        self.live = bool(self.call("robot_exchange", sent, force, target))
        return Command(tuple(target[0:3]), tuple(target[3:6]), tuple(target[6:10]), *target[10:])

    def close(self):
        self.call("port_close")


class Bench:
    def __init__(self, language, library, path, stack):
        self.language, self.library, self.path, self.stack = language, library, path, stack
        self.clock = ctypes.c_longlong.in_dll(library, "now_ns")
        self.clock.value = 10**12

    def pass_ms(self, milliseconds):
        self.clock.value += round(milliseconds * 1e6)

    def client(self, **limits):
        """A handle's client if given limits, else a robot's."""
        if self.language == "c":
            client = CClient(self.library, self.path, **limits)
        else:
            client = (port.OperatorClient if limits else port.RobotClient)(self.path, **limits)
        self.stack.callback(client.close)
        return client

    def device(self, kind, client, *report):
        """Opens the daemon's side, while the client goes on reporting."""
        with ThreadPoolExecutor() as pool:
            opening = pool.submit(kind, str(self.path))
            while not wait([opening], 0.002).done:
                self.pass_ms(10)
                client.exchange(*report)
        self.stack.callback(opening.result().close)
        return opening.result()


@pytest.fixture(params=["python", "c"])
def bench(request, c_library, tmp_path, monkeypatch):
    with ExitStack() as stack:
        bench = Bench(request.param, c_library, tmp_path / "port", stack)
        for module in (port, port_devices):
            monkeypatch.setattr(module, "monotonic_ns", lambda: bench.clock.value)
        yield bench

"""A handle on a local device port. Replace `Handle` with calls to your vendor's library.

python examples/port_handle.py /dev/shm/handle
a2hapd operator --device port:/dev/shm/handle ...
"""

import math
import sys
import time
from contextlib import suppress

from a2hapd.devices.port import Command, OperatorClient


class Handle:
    """Stands in for hardware: every 2 s it dips 15 mm, and it prints the force that it is given."""

    def __init__(self):
        self.start_s = self.printed_s = time.monotonic()

    def read(self):
        phase = math.pi * (time.monotonic() - self.start_s)
        return (0, 0, 0.0075 * (math.cos(phase) - 1)), (0, 0, -0.0075 * math.pi * math.sin(phase))

    def push(self, force_n):
        if time.monotonic() - self.printed_s > 0.1:
            self.printed_s = time.monotonic()
            print("force_n {:.3f} {:.3f} {:.3f}".format(*force_n), flush=True)


handle = Handle()
with OperatorClient(sys.argv[1], max_force_n=8.0, max_slew_n_per_ms=1.0) as port, suppress(KeyboardInterrupt):
    while True:
        position_m, velocity_m_s = handle.read()
        handle.push(port.exchange(Command(position_m, velocity_m_s)))  # zero without a daemon
        time.sleep(0.001)  # a real servo loop is paced by its hardware

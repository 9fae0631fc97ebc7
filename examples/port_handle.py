"""A handle on a local device port. Replace `Handle` with calls to your vendor's library.

python examples/port_handle.py /dev/shm/handle
a2hapd operator --device port:/dev/shm/handle ...
"""

import sys
import time
from contextlib import suppress

from a2hapd.devices.port import Command, OperatorClient


class Handle:
    """Stands in for hardware and a hand: sinks at 20 mm/s, and backs off for a moment when it feels 3 N."""

    def __init__(self):
        self.z_m, self.cycle, self.rise_until = 0.0, 0, 0

    def read(self):
        self.cycle += 1
        speed_m_s = 0.02 if self.cycle < self.rise_until else -0.02
        self.z_m += speed_m_s * 0.001
        return (0, 0, self.z_m), (0, 0, speed_m_s)

    def push(self, force_n):
        if force_n[2] > 3:
            self.rise_until = self.cycle + 300
        if self.cycle % 50 == 0:
            print("force_n {:.3f} {:.3f} {:.3f}".format(*force_n), flush=True)


handle = Handle()
with OperatorClient(sys.argv[1], max_force_n=8.0, max_slew_n_per_ms=1.0) as port, suppress(KeyboardInterrupt):
    while True:
        position_m, velocity_m_s = handle.read()
        handle.push(port.exchange(Command(position_m, velocity_m_s)))  # zero without a daemon
        time.sleep(0.001)  # a real servo loop is paced by its hardware

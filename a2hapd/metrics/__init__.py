"""Records, Prometheus metrics and logs, all made outside the tick's process.

The tick writes to a board in shared memory (`observer.py`, `shared.py`); a side process reads it
(`side.py`). Only those first two modules import numba, which keeps the side process small.
"""

"""An absolute timer that an event loop can wait on. asyncio's own timers are half a tick late."""

import ctypes
import os
import time

_TFD_TIMER_ABSTIME = 1
_NS_PER_S = 1_000_000_000

# PyDLL keeps the GIL: these calls never block, and releasing it would cost more than they do.
_libc = ctypes.PyDLL(None, use_errno=True)


class Timer:
    """A timerfd on the clock of `time.monotonic_ns`; readable once it has expired."""

    def __init__(self) -> None:
        self._fd: int = _libc.timerfd_create(time.CLOCK_MONOTONIC, os.O_NONBLOCK | os.O_CLOEXEC)
        if self._fd < 0:
            raise _last_error()
        self._set = _libc.timerfd_settime
        self._itimerspec = (ctypes.c_long * 4)()
        self._fields = memoryview(self._itimerspec).cast("B").cast("l")

    def fileno(self) -> int:
        return self._fd

    def arm(self, at_ns: int, period_ns: int = 0) -> None:
        """Expire at `at_ns` (at once if that is past), then every `period_ns`. Forgets earlier expiries."""
        fields = self._fields
        fields[0], fields[1] = divmod(period_ns, _NS_PER_S)
        fields[2], fields[3] = divmod(at_ns if at_ns > 0 else 1, _NS_PER_S)  # zero would disarm
        if self._set(self._fd, _TFD_TIMER_ABSTIME, self._itimerspec, None):
            raise _last_error()

    def clear(self) -> int:
        """Make it unreadable again, without blocking. Returns how often it had expired."""
        try:
            return os.eventfd_read(self._fd)  # a timerfd reads as the same 8-byte counter
        except BlockingIOError:
            return 0

    def close(self) -> None:
        os.close(self._fd)


def _last_error() -> OSError:
    code = ctypes.get_errno()
    return OSError(code, f"timerfd: {os.strerror(code)}")

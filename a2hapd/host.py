"""What a daemon asks of its host. `daemon/realtime.py` does the asking."""

from pydantic import Field, NonNegativeInt

from a2hapd.settings import Section


class RealtimeSettings(Section):
    # Below 50, where the kernel runs the interrupt threads that deliver our packets.
    priority: int = Field(
        default=40,
        ge=0,
        le=99,
        description="SCHED_FIFO priority of the tick and of ZeroMQ's I/O thread; 0 is ordinary scheduling",
    )
    cpus: tuple[NonNegativeInt, ...] = Field(
        default=(), description="CPUs that those two threads may run on; empty is any"
    )
    lock_memory: bool = Field(default=True, description="keep the daemon's memory from being paged out")

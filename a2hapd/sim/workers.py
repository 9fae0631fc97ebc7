"""Where a sweep's runs are done: in this process, on this host's cores, or on a Dask cluster."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from typing import Any

from a2hapd.errors import UserError

# Like `map`: results come in order, so they cannot depend on how many workers there are.
Workers = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]

_DASK_TIMEOUT_S = 10


@contextmanager
def open_workers(jobs: int | None = None, dask_address: str | None = None) -> Iterator[Workers]:
    """`jobs` processes, by default one for each core; or the cluster whose scheduler has that address."""
    jobs = jobs or len(os.sched_getaffinity(0))
    if dask_address:
        with _dask_client(dask_address) as client:
            yield client.get_executor(pure=False).map
    elif jobs == 1:
        yield map
    else:
        pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), _start_worker)
        others = set(multiprocessing.active_children())
        try:
            yield pool.map
        except BrokenProcessPool:
            raise UserError("a worker process was killed; if memory ran out, lower --jobs") from None
        finally:
            for worker in set(multiprocessing.active_children()) - others:
                worker.kill()  # whatever it still runs, nobody waits for
            pool.shutdown()


def _start_worker() -> None:
    def follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow_parent, daemon=True).start()


def _dask_client(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise UserError("--dask needs the extra: pip install 'a2hapd[dask]'") from None
    try:
        return Client(address, timeout=_DASK_TIMEOUT_S)
    except (OSError, ValueError) as error:
        raise UserError(f"no Dask scheduler at {address}: {error}") from None

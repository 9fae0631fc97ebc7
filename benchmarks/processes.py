"""a2hapd's commands as processes, for the benchmarks that treat them as a user would."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path


class Process:
    """Use in a `with` block, which leaves nothing running."""

    def __init__(self, *arguments, namespace=None):
        command = [sys.executable, "-m", "a2hapd", *map(str, arguments)]
        inside = ["ip", "netns", "exec", namespace] if namespace else []
        self._summary = Path(command[command.index("--json") + 1]) if "--json" in command else None
        # The log passes through a side process and can lag; systemd's notice comes as the daemon is ready.
        self._folder = tempfile.TemporaryDirectory()
        notices = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        notices.bind(f"{self._folder.name}/notices")
        self.popen = subprocess.Popen(
            inside + command,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            env=os.environ | {"NOTIFY_SOCKET": notices.getsockname()},
        )
        self._log, self._ready_s = [], None
        threading.Thread(target=self._log.extend, args=[self.popen.stderr], daemon=True).start()
        threading.Thread(target=self._await_notice, args=[notices], daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.popen.kill()
        self.popen.wait()
        self._folder.cleanup()

    def _await_notice(self, notices):
        with notices:
            while b"READY=1" not in notices.recv(256):
                pass
        self._ready_s = time.monotonic()

    def ready_s(self):
        """When it became ready, or None."""
        self._check()
        return self._ready_s

    def count(self, words):
        """Lines of its log that hold these words."""
        self._check()
        return sum(words in line for line in self._log)

    def wait_ready(self):
        while not self.ready_s():
            time.sleep(0.01)
        return self

    def memory_mb(self):
        """Resident, with its side process."""
        pid = self.popen.pid
        family = [pid, *Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
        pages = sum(int(Path(f"/proc/{each}/statm").read_text().split()[1]) for each in family)
        return round(pages * os.sysconf("SC_PAGE_SIZE") / 1e6, 1)

    def summary(self):
        """Waits for a clean end, and gives what `--json` wrote."""
        self.popen.wait(60)
        self._check()
        return json.loads(self._summary.read_text())

    def _check(self):
        if status := self.popen.poll():
            time.sleep(0.1)
            raise RuntimeError(f"{self.popen.args} ended with status {status}:\n{''.join(self._log)}")


def run_ahead_of_other_programs():
    """If allowed. This process plays the network or a device, and its stalls are not the daemons'."""
    with suppress(PermissionError):
        os.sched_setscheduler(0, os.SCHED_FIFO | os.SCHED_RESET_ON_FORK, os.sched_param(1))


def free_address():
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()

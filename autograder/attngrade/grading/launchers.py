"""Starting and stopping the processes that run students' code."""

import contextlib
import os
import site
import socket
import struct
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import IO

from attngrade.errors import WorkbookError
from attngrade.running import PID

# A worker's two pipes, for jobs and for replies. Leaving the context kills the worker.
Launch = Callable[[], AbstractContextManager[tuple[IO[bytes], IO[bytes]]]]

# macOS has fork, but its system libraries are not safe to use after one.
CAN_FORK = hasattr(os, "fork") and sys.platform != "darwin"
# What Python needs to start and find its packages. None of the instructor's other variables is passed on.
_KEPT_VARIABLES = ("PATH", "PYTHONPATH", "PYTHONHOME", "LD_LIBRARY_PATH", "SYSTEMROOT", "APPDATA")


@contextmanager
def launcher(fork: bool = CAN_FORK) -> Iterator[Launch]:
    """Yield a function that starts one worker, in an empty folder of its own."""
    with _scratch_folder() as home:
        environment = {name: os.environ[name] for name in _KEPT_VARIABLES if name in os.environ}
        environment |= dict.fromkeys(("HOME", "USERPROFILE", "TMPDIR", "TEMP"), home)
        environment |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
        environment |= {"PYTHONHASHSEED": "0", "PYTHONUTF8": "1", "MPLBACKEND": "agg"}
        environment |= {"PYTHONUSERBASE": site.getuserbase(), "CUDA_VISIBLE_DEVICES": ""}
        if fork:
            with contextlib.closing(_ForkServer(environment, home)) as server:
                yield server.launch
        else:
            yield lambda: _spawn(environment)


def _scratch_folder() -> AbstractContextManager[str]:
    return tempfile.TemporaryDirectory(prefix="workbook-", ignore_cleanup_errors=True)


def _python(module: str) -> list[str]:
    # -P keeps the current folder off the import path.
    return [sys.executable, "-P", "-m", f"attngrade.running.{module}"]


@contextmanager
def _spawn(environment: dict[str, str]) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    with _scratch_folder() as folder:
        process = subprocess.Popen(
            _python("worker"), stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=folder, env=environment
        )
        assert process.stdin and process.stdout
        try:
            yield process.stdin, process.stdout
        finally:
            process.kill()
            process.wait()


class _ForkServer:
    """The grader's end of `attngrade.running.forkserver`."""

    def __init__(self, environment: dict[str, str], folder: str) -> None:
        self._lock = threading.Lock()
        self._control, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [*_python("forkserver"), str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                cwd=folder,
                env=environment,
                pass_fds=[theirs.fileno()],
                # Ctrl-C is the grader's to handle. The server ends when its socket closes.
                start_new_session=True,
            )

    @contextmanager
    def launch(self) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
        with _scratch_folder() as folder:
            (their_jobs, jobs), (replies, their_replies) = os.pipe(), os.pipe()
            theirs = [their_jobs, their_replies, os.open(folder, os.O_RDONLY)]
            try:
                pid = self._ask(0, theirs)
            finally:
                for fd in theirs:
                    os.close(fd)
            try:
                yield os.fdopen(jobs, "wb"), os.fdopen(replies, "rb")
            finally:
                self._ask(pid, [])

    def _ask(self, pid: int, fds: list[int]) -> int:
        try:
            with self._lock:
                socket.send_fds(self._control, [PID.pack(pid)], fds)
                return int(PID.unpack(self._control.recv(PID.size))[0])
        except (OSError, struct.error) as error:
            raise WorkbookError(
                "The process that runs the answers stopped. Run the command again."
            ) from error

    def close(self) -> None:
        self._control.close()
        self._process.wait()

"""Reads, from outside a running JVM, what its profiler has cost so far."""

import contextlib
import ctypes
import functools
import struct
import time
from dataclasses import astuple, dataclass
from pathlib import Path

from harness import native_library

from .profilers import Profiler

TIMINGS_HEADER = struct.Struct("=QQQQQ")  # `struct timings` in handler_clock.c
TIMINGS_SIZE = 4 << 20


def handler_clock() -> Path:
    return native_library("handler_clock.c", "-ldl")


@functools.cache
def signal_delivery_ns() -> int:
    return int(ctypes.CDLL(str(handler_clock())).handler_clock_delivery_ns())


@dataclass
class Reading:
    """Times are in nanoseconds."""

    wall: int
    signals: int
    timed_signals: int  # those whose handler was not preempted
    timed_handler: int
    own_threads: int
    process: int

    def __sub__(self, earlier: "Reading") -> "Reading":
        return Reading(*(now - then for now, then in zip(astuple(self), astuple(earlier))))

    @property
    def handler(self) -> int:
        return self.timed_handler * self.signals // max(self.timed_signals, 1)

    @property
    def delivery(self) -> int:
        return self.signals * signal_delivery_ns()

    @property
    def profiler(self) -> int:
        return self.delivery + self.handler + self.own_threads

    @property
    def application(self) -> int:
        return self.process - self.profiler


class Meter:
    """Start the JVM with `env` for handler_times(), or with `cpu_env` for read()."""

    def __init__(self, profiler: Profiler, folder: Path):
        self._profiler = profiler
        self._timings = folder / "handler-timings"
        self._timings.write_bytes(bytes(TIMINGS_SIZE))
        self.env = {
            "LD_PRELOAD": str(handler_clock()),
            "HANDLER_CLOCK_FILE": str(self._timings),
            "HANDLER_CLOCK_THREADS": profiler.thread_prefix,
        }
        self.cpu_env = {**self.env, "HANDLER_CLOCK_CPU": "1"}

    def handler_times(self) -> list[int]:
        """The nanoseconds that each sample took."""
        data = self._timings.read_bytes()
        *_, samples = TIMINGS_HEADER.unpack_from(data)
        return list(memoryview(data)[TIMINGS_HEADER.size :].cast("I")[:samples])

    def read(self, pid: int) -> Reading:
        with open(self._timings, "rb") as timings:
            calls, timed, handler, ended_threads, _ = TIMINGS_HEADER.unpack(
                timings.read(TIMINGS_HEADER.size)
            )
        own_threads = ended_threads + self._own_cpu(pid)
        return Reading(time.monotonic_ns(), calls, timed, handler, own_threads, _process_cpu(pid))

    def _own_cpu(self, pid: int) -> int:
        total = 0
        for thread in Path(f"/proc/{pid}/task").iterdir():
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # it just ended
                if (thread / "comm").read_text().startswith(self._profiler.thread_prefix):
                    total += int((thread / "schedstat").read_text().split()[0])
        return total


def _process_cpu(pid: int) -> int:
    clock = ctypes.c_int()
    if ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)) != 0:
        raise ProcessLookupError(f"the JVM {pid} has ended")
    return time.clock_gettime_ns(clock.value)

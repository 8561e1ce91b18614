"""One timed run of each kind, under any profiler."""

import contextlib
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterator

from harness import ROOT, Java, Jvm, javac

from .meter import Meter, Reading
from .profilers import Profiler
from .workloads import FOREVER, Workload

PARTS = 3
IDLE_WARM_UP = 2
# Three rounds give over 5,000 samples, as a 99th percentile needs.
DEPTH_INTERVAL_MS, DEPTH_SECONDS = 4, 7


@dataclass(frozen=True)
class Continuous:
    """How to run in continuous mode. Times are in seconds."""

    window: int
    windows: int
    warm_up: int
    events: str  # further options, which both agents must know


@dataclass
class Runs:
    jvm: Jvm
    profiler: Profiler

    @contextlib.contextmanager
    def _metered(self) -> Iterator[tuple[Java, Meter]]:
        with tempfile.TemporaryDirectory() as name, Java(self.jvm, Path(name)) as java:
            yield java, Meter(self.profiler, java.folder)

    def _handler_times(
        self, java: Java, meter: Meter, interval_ms: int, program: str, *args: object, **more: Any
    ) -> list[int]:
        flags = self.profiler.flags(self.jvm, java.folder, f"cstack=vmx,interval={interval_ms}ms")
        java.run(
            program,
            *args,
            flags=flags,
            env=meter.env,
            timeout=900,
            stdout=".*",
            stderr=None,
            **more,
        )
        return meter.handler_times()

    def handler_on_javac(self) -> list[int]:
        with self._metered() as (java, meter):
            arguments = javac.arguments(self.jvm, java.folder)
            classpath = javac.classpath(self.jvm)
            return self._handler_times(
                java, meter, 10, javac.MAIN_CLASS, *arguments, classpath=classpath, build=False
            )

    def handler_at_depth(self, depth: int) -> list[int]:
        with self._metered() as (java, meter):
            return self._handler_times(java, meter, DEPTH_INTERVAL_MS, "Deep", depth, DEPTH_SECONDS)

    def hello(self) -> tuple[float, float]:
        """Milliseconds from start to exit, and the peak resident MiB."""
        with tempfile.TemporaryDirectory() as name:
            java = Java(self.jvm, Path(name))
            command = java.command("Hello", flags=self.profiler.flags(self.jvm, java.folder))
            # A child of this process would start with this process's peak.
            command = ["/usr/bin/time", "--format=%M", *command]
            start = time.perf_counter()
            result = subprocess.run(command, capture_output=True, text=True, check=True)
            return (time.perf_counter() - start) * 1000, int(result.stderr.split()[-1]) / 1024

    def thread_start(self) -> float:
        """The CPU microseconds that it takes to start a thread and to join it."""
        with tempfile.TemporaryDirectory() as name, Java(self.jvm, Path(name)) as java:
            flags = self.profiler.flags(self.jvm, java.folder)
            return int(java.run("Starts", flags=flags, stdout=r"\d+\n").stdout) / 1000

    def fixed_job(self, mode: Continuous) -> list[float]:
        """For each pair of runs of one job, its CPU time with samples over that without."""
        with tempfile.TemporaryDirectory() as name, Java(self.jvm, Path(name)) as java:
            result = java.run(
                "FixedJob",
                java.library("signal_mask.c"),
                ROOT / "tests/programs/bench/Scale.java",
                mode.warm_up,
                mode.window * mode.windows,
                flags=self.profiler.continuous_flags(self.jvm, java.folder, mode.window, ""),
                stdout=r"(\d+ \d+\n)+",
                stderr=None,
                timeout=2 * (mode.warm_up + mode.window * mode.windows),
            )
        return [int(a) / int(b) for a, b in map(str.split, result.stdout.splitlines())]

    def steady_state(self, workload: Workload, mode: Continuous) -> list[Reading]:
        """Readings over whole windows, so that each file's cost counts once."""
        with self._metered() as (java, meter):
            flags = self.profiler.continuous_flags(self.jvm, java.folder, mode.window, mode.events)
            with workload.running(java, FOREVER, flags, env=meter.cpu_env) as process:
                return _readings(meter, process.pid, mode.warm_up, mode)

    def idle(self, threads: int, mode: Continuous) -> list[Reading]:
        with self._metered() as (java, meter):
            flags = self.profiler.continuous_flags(self.jvm, java.folder, mode.window, mode.events)
            process = java.start("Scale", flags=[f"-Didle={threads}", *flags], env=meter.cpu_env)
            process.wait_for_output("done")
            return _readings(meter, process.pid, IDLE_WARM_UP, mode)

    def scaled(self, interval_ms: int = 10, **properties: int) -> tuple[Reading, list[int]]:
        """The cost of Scale.java's work, without its start, and its handler times."""
        with self._metered() as (java, meter):
            flags = [f"-D{name}={value}" for name, value in {"seconds": 2, **properties}.items()]
            flags += self.profiler.flags(self.jvm, java.folder, f"interval={interval_ms}ms")
            process = java.start("Scale", flags=flags, env=meter.cpu_env)
            process.wait_for_output("working")
            start, earlier_samples = meter.read(process.pid), len(meter.handler_times())
            process.wait_for_output("done")
            return meter.read(process.pid) - start, meter.handler_times()[earlier_samples:]


def _readings(meter: Meter, pid: int, warm_up: int, mode: Continuous) -> list[Reading]:
    readings = []
    for seconds in [warm_up, *[mode.window * mode.windows / PARTS] * PARTS]:
        time.sleep(seconds)
        readings.append(meter.read(pid))
    return readings

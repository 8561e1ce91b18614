"""Runs every scenario over every JDK and collector until enough stacks have been walked."""

import argparse
import itertools
import math
import os
import shutil
import subprocess
import sys
import tempfile
import time
import traceback
from collections import Counter
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Iterator

from harness import Java, Jvm
from harness.marks import JvmChoice

from . import scenarios

UNLOCK = "-XX:+UnlockExperimentalVMOptions"
COLLECTORS = {
    "Serial": ["-XX:+UseSerialGC"],
    "Parallel": ["-XX:+UseParallelGC"],
    "CMS": ["-XX:+UseConcMarkSweepGC"],
    "G1": ["-XX:+UseG1GC"],
    "Shenandoah": [UNLOCK, "-XX:+UseShenandoahGC"],
    "Shenandoah-generational": [
        UNLOCK,
        "-XX:+UseShenandoahGC",
        "-XX:ShenandoahGCMode=generational",
    ],
    "Z": [UNLOCK, "-XX:+UseZGC"],
    "Z-generational": ["-XX:+UseZGC", "-XX:+ZGenerational"],
}


@dataclass(frozen=True)
class Job:
    jvm: Jvm
    collector: str
    scenario: scenarios.Scenario

    def __str__(self) -> str:
        return f"{self.jvm.name}-{self.collector}-{self.scenario.name}"


def has_collector(jvm: Jvm, collector: str) -> bool:
    command = [*jvm.command(), *COLLECTORS[collector], "-Xint", "-Xmx64m", "-version"]
    result = subprocess.run(command, capture_output=True, text=True)
    return result.returncode == 0 and "Ignoring option" not in result.stdout + result.stderr


def jobs(burst: int, first_turn: int) -> Iterator[Job]:
    """Each round has every JVM with every collector, and moves each on by one scenario."""
    pairs = itertools.product(COLLECTORS, JvmChoice(every=True).jvms())
    machines = [(jvm, collector) for collector, jvm in pairs if has_collector(jvm, collector)]
    every = (*scenarios.ABOUT_THE_JVM, *scenarios.ABOUT_NATIVE_CODE)
    for turn in itertools.count(first_turn):
        for offset, (jvm, collector) in enumerate(machines):
            scenario = every[(turn + offset * 7) % len(every)]
            if scenario.storm != scenarios.SCRAMBLE:
                scenario = replace(scenario, storm=str(burst))
            if jvm.version >= scenario.since:
                yield Job(jvm, collector, scenario)


def perform(job: Job, parent: Path, seconds: float) -> int | None:
    """Returns the number of walks. After a failure it returns None, and keeps the folder."""
    folder = Path(tempfile.mkdtemp(prefix=f"{job}-", dir=parent))
    try:
        with Java(job.jvm, folder) as java:
            scenario = job.scenario.with_flags(*COLLECTORS[job.collector])
            _, walks = scenarios.run(java, scenario, seconds)
    except (AssertionError, subprocess.CalledProcessError):
        (folder / "failure.txt").write_text(traceback.format_exc())
        print(f"{job} FAILED: see {folder}", flush=True)
        return None
    interruptions = int((folder / "interruptions").read_text())
    print(f"{job} {walks} walks at {interruptions} interruptions", flush=True)
    shutil.rmtree(folder)
    return walks


def report(results: list[tuple[Job, int | None]]) -> None:
    totals: Counter[str] = Counter()
    for job, walks in results:
        for key in (job.jvm.name, job.collector, job.scenario.name, "all"):
            totals[key] += walks or 0
    for key, total in sorted(totals.items()):
        print(f"{key:24}{total:>14,}")
    print(f"{len(results)} runs, {sum(walks is None for _, walks in results)} failed")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where failed runs leave their files")
    parser.add_argument("--walks", type=int, default=50_000_000)
    parser.add_argument("--seconds", type=float, default=6, help="of CPU time, for each run")
    parser.add_argument("--burst", type=int, default=1, help="walks for each interruption")
    parser.add_argument("--turn", type=int, default=0, help="the round to start with")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="runs at a time")
    parser.add_argument("--minutes", type=float, default=math.inf, help="start no run after this")
    parser.add_argument("--failures", type=int, default=10, help="give up after this many")
    arguments = parser.parse_args()
    folder = arguments.folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)

    deadline = time.monotonic() + 60 * arguments.minutes
    results: list[tuple[Job, int | None]] = []
    running: dict[Future[int | None], Job] = {}
    with ThreadPoolExecutor(arguments.jobs) as pool:
        for job in jobs(arguments.burst, arguments.turn):
            running[pool.submit(perform, job, folder, arguments.seconds)] = job
            if len(running) == arguments.jobs:
                done = wait(running, return_when=FIRST_COMPLETED).done
                results += [(running.pop(future), future.result()) for future in done]
            counts = [walks for _, walks in results]
            has_enough = sum(filter(None, counts)) >= arguments.walks or time.monotonic() > deadline
            if has_enough or counts.count(None) >= arguments.failures:
                break
        results += [(job, future.result()) for future, job in running.items()]
    report(results)
    totals = [walks or 0 for _, walks in results]
    return 0 if all(totals) and sum(totals) >= arguments.walks else 1


if __name__ == "__main__":
    sys.exit(main())

"""Runs every scenario over every JDK and collector until enough stacks have been walked."""

import argparse
import itertools
import math
import os
import random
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
        return "-".join(self.traits())

    def traits(self) -> list[str]:
        clock = "perf" if self.scenario.uses_perf else "timers"
        return [self.jvm.name, self.collector, self.scenario.name, self.scenario.allocator, clock]


@dataclass(frozen=True)
class Outcome:
    walks: int  # 0 after a failure
    interruptions: int  # a burst walks the same stack again
    recorded: set[str]


def has_collector(jvm: Jvm, collector: str) -> bool:
    command = [*jvm.command(), *COLLECTORS[collector], "-Xint", "-Xmx64m", "-version"]
    result = subprocess.run(command, capture_output=True, text=True)
    return result.returncode == 0 and "Ignoring option" not in result.stdout + result.stderr


def jobs(burst: int, first_turn: int) -> Iterator[Job]:
    """Each round has every JVM with every collector, and moves each on by one scenario."""
    pairs = itertools.product(COLLECTORS, JvmChoice(every=True).jvms())
    machines = [(jvm, collector) for collector, jvm in pairs if has_collector(jvm, collector)]
    for turn in itertools.count(first_turn):
        for offset, (jvm, collector) in enumerate(machines):
            scenario = scenarios.ALL[(turn + offset * 7) % len(scenarios.ALL)]
            # At random, so that it falls in step with neither the JVMs nor the scenarios.
            scenario = scenario.varied(random.Random(f"{turn} {offset}").randrange(6))
            if scenario.storm != scenarios.SCRAMBLE:
                scenario = replace(scenario, storm=str(burst))
            if jvm.version >= scenario.since:
                yield Job(jvm, collector, scenario)


def perform(job: Job, parent: Path, seconds: float) -> Outcome:
    """After a failure it keeps the folder."""
    folder = Path(tempfile.mkdtemp(prefix=f"{job}-", dir=parent))
    try:
        with Java(job.jvm, folder) as java:
            scenario = job.scenario.with_flags(*COLLECTORS[job.collector])
            _, walks = scenarios.run(java, scenario, seconds)
            recorded = scenarios.recorded(java)
    except (AssertionError, subprocess.CalledProcessError):
        (folder / "failure.txt").write_text(traceback.format_exc())
        print(f"{job} FAILED: see {folder}", flush=True)
        return Outcome(0, 0, set())
    interruptions = int((folder / "interruptions").read_text())
    print(f"{job} {walks} walks at {interruptions} interruptions", flush=True)
    shutil.rmtree(folder)
    return Outcome(walks, interruptions, recorded)


def report(results: list[tuple[Job, Outcome]]) -> None:
    totals = Counter({f"with {name}": 0 for name in scenarios.EVIDENCE})
    for job, outcome in results:
        for key in (*job.traits(), *(f"with {name}" for name in outcome.recorded), "all"):
            totals[key] += outcome.walks
        totals["all: interruptions"] += outcome.interruptions
    for key, total in sorted(totals.items()):
        print(f"{key:24}{total:>14,}")
    print(f"{len(results)} runs, {sum(not outcome.walks for _, outcome in results)} failed")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where failed runs leave their files")
    parser.add_argument("--walks", type=int, default=50_000_000)
    parser.add_argument("--seconds", type=float, default=10, help="of CPU time, for each run")
    parser.add_argument("--burst", type=int, default=16, help="walks for each interruption")
    parser.add_argument("--turn", type=int, default=0, help="the round to start with")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="runs at a time")
    parser.add_argument("--minutes", type=float, default=math.inf, help="start no run after this")
    parser.add_argument("--failures", type=int, default=10, help="give up after this many")
    arguments = parser.parse_args()
    folder = arguments.folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)

    deadline = time.monotonic() + 60 * arguments.minutes
    results: list[tuple[Job, Outcome]] = []
    running: dict[Future[Outcome], Job] = {}
    with ThreadPoolExecutor(arguments.jobs) as pool:
        for job in jobs(arguments.burst, arguments.turn):
            running[pool.submit(perform, job, folder, arguments.seconds)] = job
            if len(running) == arguments.jobs:
                done = wait(running, return_when=FIRST_COMPLETED).done
                results += [(running.pop(future), future.result()) for future in done]
            counts = [outcome.walks for _, outcome in results]
            has_enough = sum(counts) >= arguments.walks or time.monotonic() > deadline
            if has_enough or counts.count(0) >= arguments.failures:
                break
        results += [(job, future.result()) for future, job in running.items()]
    report(results)
    totals = [outcome.walks for _, outcome in results]
    return 0 if all(totals) and sum(totals) >= arguments.walks else 1


if __name__ == "__main__":
    sys.exit(main())

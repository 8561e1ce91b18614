"""Prints how many stacks are whole and true, for each workload and JDK, beside async-profiler's."""

import argparse
import os
import shutil
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from harness import BUILD, Java, Jvm, Profile

from . import hard_cases
from .profilers import PEER, SAMPLER, Profiler, async_profiler_library
from .report import describe_machine, parse_arguments, print_table, progress
from .workloads import WORKLOADS, Workload

FOLDER = BUILD / "accuracy"
ROOT_FRAME = "java/lang/Thread.run"


@dataclass
class Completeness:
    """Of the samples on a workload's threads, and of those on all other threads."""

    samples: int = 0
    reasons: Counter[str] = field(default_factory=Counter)
    other_samples: int = 0
    other_reasons: Counter[str] = field(default_factory=Counter)

    @staticmethod
    def of(profile: Profile, workload: Workload) -> "Completeness":
        threads = f"^[{workload.threads} tid=*]"
        working, others = profile.having(threads), profile.without(threads)
        assert working.total > 0, f"no samples on the threads of {workload.name}\n{profile}"
        unmarked = working.without(ROOT_FRAME).without("[incomplete:*]").without("[truncated]")
        # A thread has no Java frames yet while it starts, and another root while it ends.
        unmarked = unmarked.without("java/lang/Thread.exit")
        unmarked = unmarked.without(lambda stack: "thread_native_entry" in stack[:5])
        reasons = working.broken_walks() + Counter(unmarked=unmarked.total)
        return Completeness(working.total, reasons, others.total, others.broken_walks())

    def __add__(self, other: "Completeness") -> "Completeness":
        return Completeness(
            self.samples + other.samples,
            self.reasons + other.reasons,
            self.other_samples + other.other_samples,
            self.other_reasons + other.other_reasons,
        )


def fresh_folder(*names: str) -> Path:
    """Profiles stay here after the run, for a closer look."""
    folder = FOLDER / "-".join(names)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def measure(workload: Workload, jvm: Jvm, profiler: Profiler, seconds: float) -> Completeness:
    progress(f"{workload.name} on {jvm.name} with {profiler.name}")
    folder = fresh_folder(workload.name, jvm.name, profiler.name)
    flags = profiler.flags(jvm, folder, "interval=1ms,threads")
    with Java(jvm, folder) as java, workload.running(java, seconds, flags) as process:
        process.finish(stdout=".*", stderr=None, timeout=120 + 20 * seconds)
    for inputs in ("src", "classes"):
        shutil.rmtree(folder / inputs, ignore_errors=True)
    return Completeness.of(profiler.read(folder), workload)


def lacking(reasons: Counter[str], samples: int) -> str:
    return f"{sum(reasons.values()) / max(samples, 1):.2%}"


def completeness_row(
    name: str, jdk: object, ours: Completeness, peer: Completeness
) -> list[object]:
    reasons = ", ".join(f"{reason} {count}" for reason, count in ours.reasons.most_common())
    shares = [lacking(one.reasons, one.samples) for one in (ours, peer)]
    return [
        name,
        jdk,
        ours.samples,
        *shares,
        reasons,
        lacking(ours.other_reasons, ours.other_samples),
    ]


def print_completeness(pool: ThreadPoolExecutor, arguments: argparse.Namespace) -> None:
    def start(workload: Workload, jvm: Jvm) -> list[Future[Completeness]]:
        return [pool.submit(measure, workload, jvm, p, arguments.seconds) for p in (SAMPLER, PEER)]

    runs = {
        workload.name: [
            (jvm, start(workload, jvm)) for jvm in arguments.jvms if workload.runs_on(jvm)
        ]
        for workload in WORKLOADS
        if workload.name in arguments.names
    }
    rows = []
    for name, jvm_runs in runs.items():
        ours_sum, peer_sum = Completeness(), Completeness()
        for _, (ours, peer) in jvm_runs:
            ours_sum, peer_sum = ours_sum + ours.result(), peer_sum + peer.result()
        if jvm_runs:
            versions = ", ".join(str(jvm.version) for jvm, _ in jvm_runs)
            rows.append(completeness_row(name, versions, ours_sum, peer_sum))
    header = ["Workload", "JDK", "Samples", SAMPLER.name, PEER.name, "Our reasons", "Other threads"]
    print_table("Stacks that miss their root", header, rows)


def print_hard_cases(pool: ThreadPoolExecutor, arguments: argparse.Namespace) -> None:
    def try_case(case: hard_cases.Case, jvm: Jvm, profiler: Profiler) -> str:
        progress(f"{case.title} on {jvm.name} with {profiler.name}")
        folder = fresh_folder(case.name, str(hard_cases.CASES.index(case)), jvm.name, profiler.name)
        with Java(jvm, folder) as java:
            return case.measure(hard_cases.Trial(java, profiler, arguments.seconds))

    runs = [
        (case, jvm, [pool.submit(try_case, case, jvm, profiler) for profiler in (SAMPLER, PEER)])
        for case in hard_cases.CASES
        if case.name in arguments.names
        for jvm in case.choose_jvms(arguments.jvms)
    ]
    rows = [[case.title, jvm.version, *(r.result() for r in pair)] for case, jvm, pair in runs]
    print_table("Hard cases", ["Case", "JDK", SAMPLER.name, PEER.name], rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="make accuracy ARGS=", description=__doc__)
    parser.add_argument("--seconds", type=float, default=6, help="CPU time of each run")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="runs at once")
    names = [*(w.name for w in WORKLOADS), *dict.fromkeys(case.name for case in hard_cases.CASES)]
    arguments = parse_arguments(parser, names)
    arguments.jvms.sort(key=lambda jvm: jvm.version)
    async_profiler_library()
    print(describe_machine(arguments.jvms), f"{arguments.seconds:g} s of CPU a run.")
    pool = ThreadPoolExecutor(arguments.jobs)
    try:
        print_completeness(pool, arguments)
        print_hard_cases(pool, arguments)
    finally:
        pool.shutdown(cancel_futures=True)
    progress(f"The profiles are in {os.path.relpath(FOLDER)}.")


if __name__ == "__main__":
    main()

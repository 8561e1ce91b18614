"""Prints what profiling costs, beside async-profiler, JFR and no profiler."""

import argparse
import os
from statistics import median
from typing import Callable, Iterator, Sequence, TypeVar

from harness import Jvm

from .meter import Reading, signal_delivery_ns
from .profilers import JFR, NONE, PEER, SAMPLER, Profiler, async_profiler_library
from .report import (
    describe_machine,
    figure,
    median_with_interval,
    parse_arguments,
    percentile,
    print_table,
    progress,
    verdict,
    with_spread,
)
from .runs import Continuous, Runs
from .workloads import JAVAC, SHOP, TOMCAT, Workload

T = TypeVar("T")
Row = list[str]

HELLO_RUNS_PER_ROUND = 10
STARTS_RUNS_PER_ROUND = 3
IDLE_THREADS = 2000
NOT_MEASURED = "-"

# Each dimension's name, its argument of Runs.scaled(), the two values, and the other arguments.
SCALINGS: list[tuple[str, str, int, int, dict[str, int]]] = [
    ("Depth", "depth", 100, 1000, {}),
    ("Busy threads", "threads", 4, 40, {}),
    ("Idle threads", "idle", 200, 2000, {}),
    ("Interval in ms", "interval_ms", 40, 4, {}),
    ("Loaded classes", "classes", 1000, 10_000, {}),
    ("Distinct stacks", "stacks", 30, 300, {"interval_ms": 4}),
]


def ratios(ours: Sequence[float], theirs: Sequence[float]) -> list[float]:
    return [mine / other for mine, other in zip(ours, theirs) if other]


def comparison(title: str, unit: str, values: dict[Profiler, list[float]], target: str = "") -> Row:
    """`values` has one figure for each round."""
    cells = [
        with_spread(values[p], unit) if p in values else NOT_MEASURED for p in (SAMPLER, PEER, JFR)
    ]
    ratio = ratios(values[SAMPLER], values[PEER])
    return [title, *cells, with_spread(ratio, "×") if ratio else NOT_MEASURED, target]


def ratio_target(values: dict[Profiler, list[float]], limit: float) -> str:
    return verdict(f"≤ {limit:g}×", median(ratios(values[SAMPLER], values[PEER])) <= limit)


Readings = dict[Profiler, list[Reading]]


def overall(readings: list[Reading], share: Callable[[Reading], float]) -> float:
    """In percent."""
    return 100 * share(readings[-1] - readings[0])


def shares(
    title: str, readings: Readings, share: Callable[[Reading], float], target: str = ""
) -> Row:
    """Each cell is the whole run's figure, then the least and the greatest of its parts."""

    def cell(of_one: list[Reading]) -> str:
        parts = [overall(of_one[i : i + 2], share) for i in range(len(of_one) - 1)]
        return f"{figure(overall(of_one, share))}% ({figure(min(parts))} to {figure(max(parts))})"

    cells = [cell(readings[p]) if p in readings else NOT_MEASURED for p in (SAMPLER, PEER, JFR)]
    ratio = ratios([overall(readings[SAMPLER], share)], [overall(readings[PEER], share)])
    return [title, *cells, with_spread(ratio, "×") if ratio else NOT_MEASURED, target]


class Bench:
    def __init__(self, jvm: Jvm, rounds: int, mode: Continuous):
        self.jvm, self.rounds, self.mode = jvm, rounds, mode

    def in_turn(
        self, profilers: Sequence[Profiler], run: Callable[[Runs], T], rounds: int
    ) -> dict[Profiler, list[T]]:
        """Takes turns, so that a change in the machine's mood reaches all alike."""
        results: dict[Profiler, list[T]] = {profiler: [] for profiler in profilers}
        for _ in range(rounds):
            for profiler in profilers:
                results[profiler].append(run(Runs(self.jvm, profiler)))
        return results

    def handler(self, where: str, run: Callable[[Runs], list[int]], limit: float) -> Iterator[Row]:
        times = self.in_turn([SAMPLER, PEER], run, self.rounds)
        medians = {p: [median(ns) / 1000 for ns in times[p]] for p in times}
        yield comparison(f"Handler {where}, median", " µs", medians, ratio_target(medians, limit))
        pooled = {p: [ns for one in times[p] for ns in one] for p in times}
        tails = {p: [percentile(pooled[p], 99) / 1000] for p in pooled}
        title = f"… 99th percentile of {len(pooled[SAMPLER]):,}"
        yield comparison(title, " µs", tails, ratio_target(tails, 0.5))

    def thread_start(self) -> Iterator[Row]:
        rounds = self.rounds * STARTS_RUNS_PER_ROUND
        times = self.in_turn([NONE, SAMPLER, PEER], Runs.thread_start, rounds)
        added = {p: [100 * (r - 1) for r in ratios(times[p], times[NONE])] for p in (SAMPLER, PEER)}
        title = f"CPU added to a thread's start and end, {figure(median(times[NONE]))} µs"
        yield comparison(title, "%", added, verdict("≤ 5%", median(added[SAMPLER]) <= 5))

    def fixed_job(self) -> Iterator[Row]:
        if self.jvm.version < 11:
            progress(f"skipped: the fixed job does not run on {self.jvm.name}")
            return
        pairs = self.in_turn([SAMPLER, PEER], lambda runs: runs.fixed_job(self.mode), 1)
        ours, peers = (
            [100 * (ratio - 1) for ratio in median_with_interval(pairs[p][0])] for p in pairs
        )
        cells = [f"{mid:.2f}% ({low:.2f} to {high:.2f})" for mid, low, high in (ours, peers)]
        title = f"CPU added to a fixed job, with 95% interval, of {len(pairs[SAMPLER][0]):,} pairs"
        yield [title, *cells, NOT_MEASURED, NOT_MEASURED, verdict("< 0.5%", ours[2] < 0.5)]

    def hello(self) -> Iterator[Row]:
        profilers = [NONE, SAMPLER, PEER, JFR]
        rounds = [
            self.in_turn(profilers, Runs.hello, HELLO_RUNS_PER_ROUND) for _ in range(self.rounds)
        ]
        for field, (name, unit, limit) in enumerate(
            [("Time", " ms", 0.33), ("Peak memory", " MiB", 0.5)]
        ):
            medians = {
                p: [median(run[field] for run in one[p]) for one in rounds] for p in profilers
            }
            added = {p: [a - b for a, b in zip(medians[p], medians[NONE])] for p in profilers}
            title = f"{name} added to Hello's {figure(median(medians[NONE]))}{unit}"
            yield comparison(title, unit, added, ratio_target(added, limit))

    def _readings(self, run: Callable[[Runs], list[Reading]]) -> Readings:
        # JFR cannot be given the same events.
        profilers = [SAMPLER, PEER] if self.mode.events else [SAMPLER, PEER, JFR]
        return {p: runs[0] for p, runs in self.in_turn(profilers, run, 1).items()}

    def steady_state(self, workload: Workload) -> Iterator[Row]:
        if not workload.runs_on(self.jvm):
            progress(f"skipped: {workload.name} does not run on {self.jvm.name}")
            return
        readings = self._readings(lambda runs: runs.steady_state(workload, self.mode))

        def of_application(part: str) -> Callable[[Reading], float]:
            return lambda reading: float(getattr(reading, part) / reading.application)

        ours, peers = (overall(readings[p], of_application("profiler")) for p in (SAMPLER, PEER))
        target = verdict("≤ 0.5×", ours <= peers / 2)
        yield shares(
            f"All profiler CPU on {workload.name}", readings, of_application("profiler"), target
        )
        with_handler = {p: readings[p] for p in (SAMPLER, PEER)}
        yield shares("… in delivering signals", with_handler, of_application("delivery"))
        yield shares("… in the handler", with_handler, of_application("handler"))
        yield shares("… in the profiler's threads", readings, of_application("own_threads"))

    def idle(self) -> Iterator[Row]:
        readings = self._readings(lambda runs: runs.idle(IDLE_THREADS, self.mode))

        def of_core(reading: Reading) -> float:
            return reading.profiler / reading.wall

        title = f"Profiler CPU with {IDLE_THREADS:,} idle threads, of a core"
        target = verdict("≤ 0.05%", overall(readings[SAMPLER], of_core) <= 0.05)
        yield shares(title, readings, of_core, target)
        yield shares("… the whole JVM's", readings, lambda reading: reading.process / reading.wall)

    def scaling(self) -> Iterator[Row]:
        runs = Runs(self.jvm, SAMPLER)
        for title, name, small, large, others in SCALINGS:
            pairs = [
                [runs.scaled(**others, **{name: value})[0] for value in (small, large)]
                for _ in range(self.rounds)
            ]
            before, after = (
                [100 * r.profiler / r.application for r in side] for side in zip(*pairs)
            )
            growth = ratios(after, before)
            cells = [with_spread(before, "%"), with_spread(after, "%"), with_spread(growth, "×")]
            yield [
                f"{title}, {small:,} to {large:,}",
                *cells,
                verdict("≤ 10×", median(growth) <= 10),
            ]

    def contention(self) -> Row:
        """A cache line that producers shared would slow the handler once they run at once."""
        runs, cores = Runs(self.jvm, SAMPLER), os.cpu_count() or 1
        pairs = [
            [median(runs.scaled(4, threads=threads)[1]) / 1000 for threads in (1, cores)]
            for _ in range(self.rounds)
        ]
        alone, together = zip(*pairs)
        cells = [with_spread(alone, " µs"), with_spread(together, " µs")]
        return [
            f"Handler median, 1 to {cores} busy cores",
            *cells,
            with_spread(ratios(together, alone), "×"),
            "",
        ]


COMPARISONS: dict[str, Callable[[Bench], Iterator[Row]]] = {
    "handler-javac": lambda bench: bench.handler("on javac", Runs.handler_on_javac, 0.5),
    "handler-deep": lambda bench: bench.handler(
        "at depth 1,000", lambda r: r.handler_at_depth(1000), 0.5
    ),
    "handler-shallow": lambda bench: bench.handler(
        "at depth 10", lambda r: r.handler_at_depth(10), 1
    ),
    "hello": Bench.hello,
    "thread-start": Bench.thread_start,
    "fixed-job": Bench.fixed_job,
    "steady-javac": lambda bench: bench.steady_state(JAVAC),
    "steady-tomcat": lambda bench: bench.steady_state(TOMCAT),
    "steady-spring": lambda bench: bench.steady_state(SHOP),
    "idle": Bench.idle,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="make bench ARGS=", description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="figures behind each median")
    parser.add_argument("--warm-up", type=int, default=60, help="seconds before steady state")
    parser.add_argument("--window", type=int, default=60, help="seconds in a window")
    parser.add_argument("--windows", type=int, default=1, help="windows of steady state to measure")
    parser.add_argument("--events", default="", help="for steady state, as in wall=50ms,alloc=512k")
    arguments = parse_arguments(parser, [*COMPARISONS, "scaling"])
    mode = Continuous(arguments.window, arguments.windows, arguments.warm_up, arguments.events)
    async_profiler_library()
    for jvm in arguments.jvms if arguments.jdk else arguments.jvms[:1]:
        print(
            describe_machine([jvm]),
            f"Delivering a signal takes {signal_delivery_ns() / 1000:.1f} µs.",
        )
        bench, rows = Bench(jvm, arguments.rounds, mode), []
        for name in filter(arguments.names.__contains__, COMPARISONS):
            progress(f"measuring {name}")
            rows += list(COMPARISONS[name](bench))
        header = ["Measure", SAMPLER.name, PEER.name, JFR.name, f"To {PEER.name}", "Target"]
        print_table("Beside other profilers", header, rows)
        if "scaling" in arguments.names:
            progress("measuring scaling")
            header = ["What grows", "Profiler CPU before", "After", "Growth", "Target"]
            print_table("At ten times the job", header, [*bench.scaling(), bench.contention()])


if __name__ == "__main__":
    main()

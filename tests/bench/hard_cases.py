"""Programs with a known right answer that samplers tend to get wrong."""

from dataclasses import dataclass
from functools import partial
from typing import Callable, Sequence

from harness import Java, Jvm, Profile, Result
from oracle import answers, generator, judge
from oracle.run import run_program

from .profilers import SAMPLER, Profiler


@dataclass
class Trial:
    java: Java
    profiler: Profiler
    seconds: float

    def run(
        self, program: str, *args: object, interval: str = "1ms", flags: Sequence[str] = ()
    ) -> tuple[Result, Profile]:
        agent = self.profiler.flags(self.java.jvm, self.java.folder, f"interval={interval}")
        result = self.java.run(program, *args, flags=[*flags, *agent], stderr=None, timeout=900)
        return result, self.profiler.read(self.java.folder)


@dataclass
class Case:
    name: str
    title: str
    measure: Callable[[Trial], str]
    since: int = 8
    every_jdk: bool = True

    def choose_jvms(self, jvms: Sequence[Jvm]) -> list[Jvm]:
        suitable = [jvm for jvm in jvms if jvm.version >= self.since]
        return suitable if self.every_jdk else suitable[-1:]


def deoptimised(trial: Trial) -> str:
    _, profile = trial.run("Deoptimised", trial.seconds / 6, flags=answers.DEOPTIMISED_FLAGS)
    return f"{profile.having('Deoptimised.burn').share(answers.DEOPTIMISED_STACK):.1%}"


def virtual(trial: Trial, collector: str) -> str:
    _, profile = trial.run("Virtual", trial.seconds / 2, flags=[f"-XX:+Use{collector}GC"])
    return f"{profile.having('Virtual.burn').share(answers.VIRTUAL_STACK):.1%}"


def brief(trial: Trial, interval_ms: int) -> str:
    result, profile = trial.run("Brief", trial.seconds, interval=f"{interval_ms}ms")
    return f"{profile.count('Brief.brief') * interval_ms * 1e6 / result.figures['brief']:.0%}"


def churn_names(trial: Trial) -> str:
    _, profile = trial.run("Churn", 20_000, "distinct")
    return f"{answers.churn_callees(profile).share(answers.names_its_doomed_class):.1%}"


def churn_memory(trial: Trial) -> str:
    flags = ["-Xms32m", "-Xmx32m", "-XX:+AlwaysPreTouch", "-XX:+UseSerialGC"]
    added = []
    for classes in (20_000, 200_000):
        profiled, _ = trial.run("Churn", classes, interval="10ms", flags=flags)
        plain = trial.java.run("Churn", classes, flags=flags, timeout=900)
        added.append((profiled.figures["resident_kib"] - plain.figures["resident_kib"]) / 1024)
    return " and ".join(f"{mib:.0f}" for mib in added) + " MiB"


def oracle(trial: Trial) -> str:
    if trial.profiler is not SAMPLER:
        return "not judged"  # its collapsed output has no lines
    program = generator.generate(seed=trial.java.jvm.version)
    profile = run_program(trial.java, program, trial.seconds).profile.having("CallGraph.drive*")
    return f"{len(judge.false_stacks(program, profile))} of {len(profile.stacks)}"


CASES = [
    Case("oracle", "False stacks in a generated program", oracle),
    Case("deoptimised", "Exact stacks over a deoptimised frame", deoptimised),
    *(
        Case("virtual", f"Whole virtual thread stacks, {gc} GC", partial(virtual, collector=gc), 21)
        for gc in ("G1", "Parallel", "Serial", "Z")
    ),
    *(
        Case(
            "brief",
            f"CPU credited to 1 ms threads, at {ms} ms",
            partial(brief, interval_ms=ms),
            every_jdk=False,
        )
        for ms in (10, 1)
    ),
    Case("churn", "Methods of unloaded classes named", churn_names, every_jdk=False),
    Case("churn", "Memory added at 20,000 and 200,000 classes", churn_memory, every_jdk=False),
]

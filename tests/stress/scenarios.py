"""The scenarios of Stress.java, and what it takes for one to pass."""

import json
import os
import re
import shutil
import subprocess
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Mapping, Sequence

from harness import BUILD, SAMPLER, Java, Process, Profile, wait_until
from harness.allocators import LIBRARIES, preloading
from harness.cross import GENERAL_TIER

from .levels import Levels

STRESS_AGENT = BUILD / "stress" / "libsampler.so"  # walks when the storm asks
FASTEST = "interval=100us,wall=1ms,lock=0,threads,lines"
NATIVE_MEMORY = "nativemem=16k"  # not in the general tier
ALLOCATION = "alloc=16k,live"  # needs JDK 11
PERF_EVENTS = ("kernel", "page-faults", "context-switches")
MAY_USE_PERF = os.geteuid() == 0 and Path("/proc/sys/kernel/perf_event_paranoid").exists()
ALLOCATORS = [name for name in LIBRARIES if preloading(name) is not None]
# What a run can have recorded, each with the words by which `sampler top` asks for it.
EVIDENCE = {
    **{
        event: ("-e", event)
        for event in "cpu wall alloc live lock nativemem nativelive pause".split()
    },
    "holder": ("-e", "lock", "--holders", "--exclude", "[unknown_holder]"),
    "span": ("-e", "wall", "--span", "*"),
    "virtual_wall": ("-e", "wall", "--include", "*VirtualThread.parkNanos"),
    "kernel": ("-e", "cpu", "--include", "do_syscall_64", "--include", "el0_svc"),
    "page-faults": ("-e", "page-faults"),
    "context-switches": ("-e", "context-switches"),
}
FIXED_HEAP = ("-Xms96m", "-Xmx96m", "-XX:+AlwaysPreTouch")
MEMORY_LIMIT_KIB = 32 << 10
# For the JIT compilers' arenas, the code cache and the C library's free lists.
JVM_GROWTH_KIB = 48 << 10
# qemu has 32 timers for a whole process, and the storm takes one for each thread too.
FEW_TIMERS = r"\[sampler\] warning: cannot give every thread a CPU timer[^\n]*\n"
CODE_CACHE_REPORT = re.compile(r"^(CodeCache:|CodeHeap | +\w+[ =]|Compilation:).*\n", re.M)


@dataclass(frozen=True)
class Scenario:
    name: str
    round: str  # as Stress.java names it
    flags: Sequence[str] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    since: int = 8
    storm: str = "1"  # the option for storm.c
    allocator: str = "glibc"
    uses_perf: bool = False  # in place of the CPU timers, so it cannot always be on

    def varied(self, number: int) -> "Scenario":
        """Any six numbers in a row give each allocator with and without perf events, as far as
        this machine has them."""
        return replace(
            self,
            allocator=ALLOCATORS[number // 2 % len(ALLOCATORS)],
            uses_perf=MAY_USE_PERF and number % 2 == 1,
        )

    def with_flags(self, *flags: str) -> "Scenario":
        return replace(self, flags=(*self.flags, *flags))


SCRAMBLE = "scramble"
EAGER_JIT = ("-XX:Tier3InvocationThreshold=20", "-XX:Tier3BackEdgeThreshold=2000")
TINY_CODE_CACHE = ("-XX:ReservedCodeCacheSize=8m", "-XX:-PrintWarnings", *EAGER_JIT)
RESTLESS_ZGC = ("-XX:+UseZGC", "-XX:ZCollectionInterval=0.02", "-XX:ZFragmentationLimit=1")
ENDLESS_RECOMPILING = ("-XX:PerMethodRecompilationCutoff=-1", "-Xbatch")

EVERYDAY = Scenario("everyday", "everyday")
VIRTUAL = Scenario("virtual", "virtual", since=21)
ABOUT_THE_JVM = (
    EVERYDAY,
    Scenario("unloading", "unloading", EAGER_JIT),
    Scenario("code_cache", "unloading", TINY_CODE_CACHE),
    Scenario("redefinition", "redefinition"),
    Scenario("deoptimisation", "deoptimisation", ENDLESS_RECOMPILING),
    Scenario("overflow", "overflow"),
    Scenario("threads", "threads"),
    VIRTUAL,
    # This collector moves frozen frames while `wall` reads them.
    Scenario("moved_virtual", "virtual", RESTLESS_ZGC, since=21),
    Scenario("scrambled", "everyday", storm=SCRAMBLE),
    Scenario("scrambled_virtual", "virtual", since=21, storm=SCRAMBLE),
)
LOADER = Scenario("loader", "loader")
ABOUT_NATIVE_CODE = (
    LOADER,
    Scenario("wild_frames", "wild_frames"),
    Scenario("own_stacks", "own_stacks"),
    Scenario("own_handler", "own_handler"),
    Scenario("children", "children"),
    Scenario("forked_children", "children", ["-Djdk.lang.Process.launchMechanism=FORK"]),
    Scenario("scrambled_loader", "loader", storm=SCRAMBLE),
    Scenario("scrambled_unloading", "unloading", EAGER_JIT, storm=SCRAMBLE),
)
ALL = (*ABOUT_THE_JVM, *ABOUT_NATIVE_CODE)


def all_events(java: Java, folder: str = "windows") -> str:
    options = f"dir={folder},loop=1s,memlimit={MEMORY_LIMIT_KIB}k,cpulimit=100%,{FASTEST}"
    if java.jvm.cpu not in GENERAL_TIER:
        options += f",{NATIVE_MEMORY}"
    return f"{options},{ALLOCATION}" if java.jvm.version >= 11 else options


def agent_flag(java: Java, options: str, library: Path | None = None) -> str:
    return f"-agentpath:{library or java.jvm.agent}={options}"


def storm_flag(java: Java, option: str = "1") -> str:
    """It must come after the profiler's."""
    return f"-agentpath:{java.library('storm.c')}={option}"


def _plugins(java: Java) -> str:
    """Two layouts under several names, so that they keep taking each other's addresses."""
    paths = [java.folder / f"plugin{number}.so" for number in range(6)]
    for number, path in enumerate(paths):
        if not path.exists():
            shutil.copy(
                java.library("thrower.cpp", "-Wno-error", f"-DSCRATCH_SIZE={100 + number % 2}"),
                path,
            )
    return ":".join(map(str, paths))


def start(
    java: Java, scenario: Scenario, seconds: float, agents: Sequence[str], **arguments: Any
) -> Process:
    flags = [*FIXED_HEAP, *scenario.flags, *agents]
    if java.jvm.version >= 22:
        flags.append("--enable-native-access=ALL-UNNAMED")
    loader_storm: object = "unused"
    if scenario.round == "loader":
        loader_storm = java.library("loader_storm.cpp", "-Wno-error")
        flags.append(f"-Dplugins={_plugins(java)}")
    return java.start(
        "Stress",
        scenario.round,
        seconds,
        java.library("hostile.c"),
        loader_storm,
        flags=flags,
        env={**(preloading(scenario.allocator) or {}), **scenario.env, **arguments.pop("env", {})},
        classpath=[BUILD / "sampler.jar"],
        **arguments,
    )


def agent_status(pid: int) -> Any:
    command = [str(SAMPLER), "status", str(pid), "--json"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def _check_levels(process: Process) -> None:
    """Compares the two rests. The writer has a file open at times, so each is given a while."""
    process.wait_for_output("resting 1")
    first = Levels.of(process.pid)
    process.send_line()
    process.wait_for_output("resting 2")

    def have_returned() -> bool:
        now = Levels.of(process.pid)
        return (
            now.descriptors - now.perf_events <= first.descriptors - first.perf_events
            and now.perf_events <= len(PERF_EVENTS) * now.threads
            and now.timers <= now.threads
        )

    wait_until(have_returned, f"descriptors and timers to return to {first}")
    growth = Levels.of(process.pid).resident_kib - first.resident_kib
    own = agent_status(process.pid)["memory_bytes"] >> 10
    assert growth <= own + JVM_GROWTH_KIB, f"grew by {growth} KiB; the agent owns to {own}"
    assert own <= MEMORY_LIMIT_KIB, f"the agent has {own} KiB"


def read_windows(folder: Path) -> Profile:
    """Reads each event's windows, and returns the CPU profile."""
    subprocess.run([SAMPLER, "merge", folder], stdout=subprocess.DEVNULL, check=True)
    cpu = Profile()
    for path in folder.glob("*.collapsed.gz"):
        window = Profile.read(path)
        if window.metadata["event"] == "cpu":
            cpu.stacks += window.stacks
    return cpu


def recorded(java: Java) -> set[str]:
    """Which of EVIDENCE the last run has."""

    def total(words: Sequence[str]) -> int:
        command = [str(SAMPLER), "top", str(java.folder / "windows"), "--json", "-n", "1", *words]
        result = subprocess.run(command, capture_output=True, text=True)
        return int(json.loads(result.stdout)["total"]) if result.stdout else 0

    return {name for name, words in EVIDENCE.items() if total(words) > 0}


def run(
    java: Java, scenario: Scenario, seconds: float, more_agents: Sequence[str] = ()
) -> tuple[Profile, int]:
    """Runs it briefly alone, and then in the storm. Returns the CPU profile and the walks."""
    alone = start(java, scenario, 0, []).finish(stdout=".*", stderr=None)
    options = [all_events(java)]
    if scenario.uses_perf:
        # They do not wait for the kernel's tick, and at 100us would leave the program no time.
        options += [*PERF_EVENTS, "interval=2ms"]
    ours = agent_flag(java, ",".join(options), java.jvm.build / STRESS_AGENT.relative_to(BUILD))
    agents = [ours, *more_agents, storm_flag(java, scenario.storm)]
    process = start(java, scenario, seconds, agents)
    _check_levels(process)
    excused = f"({FEW_TIMERS})?" if java.jvm.is_emulated else ""
    profiled = process.finish(stdout=".*", stderr=excused + re.escape(alone.stderr))
    outputs = [CODE_CACHE_REPORT.sub("", result.stdout) for result in (alone, profiled)]
    assert outputs[0] == outputs[1], f"the output differs from {alone.stdout}\n{process}"
    cpu, walks = read_windows(java.folder / "windows"), int((java.folder / "walks").read_text())
    least_walks = 1000 * seconds / java.jvm.slowness
    assert cpu.total > 0 and walks > least_walks, f"only {walks} walks and {cpu}"
    return cpu, walks

"""The agent keeps to `memlimit` and `cpulimit`, and its totals stay right when it has to."""

import os
import re
import resource
import struct
from dataclasses import dataclass

import pytest

from harness import Profile, one_jvm

MIB = 1 << 20
# Each core has a lane, and room is set aside for each lane.
TWO_CORES = ["taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))]
FAST_MAZE = "interval=1ms,jstackdepth=4000"


@dataclass
class Measured:
    real: int  # the highest figure that counted_memory.c saw
    reported: int  # the highest `profiler_memory`
    profiles: dict[str, Profile]  # by event


def measure(java, program, *args, agent):
    env = {"LD_PRELOAD": str(java.library("counted_memory.c"))}
    java.run(program, *args, agent=f"dir=out,{agent}", env=env, prefix=TWO_CORES)
    _, real = struct.unpack("qq", (java.folder / "memory").read_bytes())
    measured = Measured(real, 0, {})
    for path in sorted(java.folder.glob("out/*.collapsed.gz")):
        window = Profile.read(path)
        measured.reported = max(measured.reported, int(window.metadata["profiler_memory"]))
        profile = measured.profiles.setdefault(window.metadata["event"], Profile())
        profile.stacks += window.stacks
        profile.metadata |= window.metadata
    print(f"real {real / MIB:.2f} MiB, reported {measured.reported / MIB:.2f} MiB")
    return measured


def assert_within(measured, limit, least_share):
    assert least_share * limit <= measured.real <= limit
    assert least_share * limit <= measured.reported <= limit
    assert 0.8 * measured.real <= measured.reported <= 1.5 * measured.real


def children_cpu_milliseconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return 1000 * (usage.ru_utime + usage.ru_stime)


@pytest.mark.parametrize(
    "limit, options",
    [(8, "loop=24h"), (8, "loop=1s"), (8, "loop=24h,backend=portable"), (24, "loop=24h,threads")],
)
def test_endless_stacks_use_the_limit_and_no_more(java, limit, options):
    millis = 1000 + 100 * limit
    agent = f"{FAST_MAZE},memlimit={limit}m,{options}"
    measured = measure(java, "Maze", millis, agent=agent)
    cpu = measured.profiles["cpu"]
    assert cpu.count("Maze.main;...;[incomplete:memlimit]$") > 0
    assert cpu.count("Maze.main") == pytest.approx(millis, rel=0.3)
    assert_within(measured, limit * MIB, 0.62)


@one_jvm(since=11)
def test_live_objects(java):
    measured = measure(java, "Hoarder", agent="loop=24h,alloc=128,live,memlimit=8m")
    assert_within(measured, 8 * MIB, 0.4)
    alloc, live = measured.profiles["alloc"], measured.profiles["live"]
    assert alloc.total == pytest.approx(96e6, rel=0.4)
    assert live.total == pytest.approx(48e6, rel=0.4)


@one_jvm(since=24)
def test_the_names_of_virtual_threads_give_way_to_stacks(java):
    measured = measure(java, "Swarm", 50_000, agent="loop=24h,wall,lock,threads,memlimit=8m")
    assert_within(measured, 8 * MIB, 0.4)
    lock = measured.profiles["lock"]
    names_were_thinned = "labels were lost" in lock.metadata.get("notice.thinned", "")
    assert lock.count("^[request-handler-* virtual]") > 0 or names_were_thinned
    assert "notice.details_left_out" in lock.metadata
    assert lock.count("[incomplete:memlimit]") == 0
    lock.without("[incomplete:dropped]").assert_share("Swarm.queueUp", 0.9)


def test_a_limit_that_cannot_be_kept_gets_a_notice_with_one_that_can(java):
    def metadata_at(mebibytes):
        return java.profile(
            "Split", 0.3, options=f"memlimit={mebibytes}m", prefix=TWO_CORES
        ).metadata

    notice = metadata_at(1)["notice.memlimit_too_low"]
    needed = int(re.search(r"needs (\d+)m", notice)[1])
    assert 2 <= needed <= 8
    metadata = metadata_at(needed)
    assert "notice.memlimit_too_low" not in metadata
    assert int(metadata["profiler_memory"]) <= needed * MIB


def test_dropped_samples_keep_their_weight(java):
    env = {"LD_PRELOAD": str(java.library("stalled_drain.c"))}
    java.command("Maze")  # so that compiling it does not count
    before = children_cpu_milliseconds()
    profile = java.profile("Maze", 3500, options=f"{FAST_MAZE},memlimit=4m", env=env)
    used = children_cpu_milliseconds() - before
    assert 0.1 < profile.share("^[incomplete:dropped]$") < 0.8
    assert 0.88 * used < profile.total < 1.02 * used
    assert int(profile.metadata["dropped"]) > 0
    assert "notice.dropped" in profile.metadata


def test_above_the_cpu_limit_it_samples_less_often_and_says_so(java):
    agent = f"dir=out,loop=1s,{FAST_MAZE},cpulimit=0.001%"
    warning = r"\[sampler\][^\n]*cpulimit=0.001%[^\n]*less often[^\n]*\n"
    java.command("Maze")
    before = children_cpu_milliseconds()
    java.run("Maze", 4000, agent=agent, stderr=warning)
    used = children_cpu_milliseconds() - before
    windows = [Profile.read(path) for path in sorted(java.folder.glob("out/*.collapsed.gz"))]
    assert 0.75 * used < sum(window.total for window in windows) < 1.25 * used
    slowed = [window for window in windows if "notice.cpulimit" in window.metadata][1:]
    samples = sum(int(window.metadata.get("samples", 0)) for window in slowed)
    assert sum(window.total for window in slowed) > 8 * samples > 0

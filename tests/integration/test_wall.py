"""Wall-clock profiles, against the times that the programs measure themselves."""

import contextlib
import ctypes
import json
import os
import re
import signal
import time
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from harness import BUILD, Profile, every_jvm, wait_until

MILLISECOND = 1_000_000
JAR = BUILD / "sampler.jar"
ONE_PROCESSOR = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]


def rows(sampler, path, *options):
    lines = sampler("samples", path, "-e", "wall", "--json", *options).stdout.splitlines()
    return [json.loads(line) for line in lines]


def threads_named(process, name):
    def is_named(task):
        try:
            return (task / "comm").read_text() == f"{name}\n"
        except OSError:
            return False

    return [
        int(task.name) for task in Path(f"/proc/{process.pid}/task").iterdir() if is_named(task)
    ]


@every_jvm()
def test_wall_time_and_state_of_each_kind_of_wait(java):
    result = java.run("Idlers", options="event=wall,wall=5ms")
    states = {
        "sleep": "sleeping",
        "await": "waiting",
        "park": "parked",
        "block": "blocked",
        "accept": "in_system_call",
    }
    for method, state in states.items():
        credited = result.profile.count(f"Idlers.{method};...;[{state}]$") * 5 * MILLISECOND
        assert credited == pytest.approx(result.figures[method], rel=0.2), result.profile
        assert method == "block" or result.figures[method] >= 995 * MILLISECOND
    credited = result.profile.count("Idlers.shortNap") * 5 * MILLISECOND
    assert credited == pytest.approx(result.figures["shortNap"], rel=0.35)


def test_parked_threads_are_not_woken_and_count_in_every_window(java, tmp_path):
    process = java.start("Crowd", 300, agent="dir=out,loop=1s,event=wall,wall=20ms")
    process.wait_for_output("ready")
    tasks = Path(f"/proc/{process.pid}/task").iterdir()
    idlers = [task / "status" for task in tasks if (task / "comm").read_text() == "idler\n"]
    assert len(idlers) == 300

    def are_left_alone():
        before = [re.findall(r"ctxt_switches.*", status.read_text()) for status in idlers]
        time.sleep(2)
        return before == [re.findall(r"ctxt_switches.*", status.read_text()) for status in idlers]

    time.sleep(0.5)
    wait_until(are_left_alone, "two seconds without a wake-up", timeout=20)
    parked = process.finish().figures["parked"]
    windows = sorted((tmp_path / "out").glob("*.wall.collapsed.gz"))
    counts = [Profile.read(path).count("Crowd.idle;...;[parked]$") for path in windows]
    assert sum(counts) * 20 * MILLISECOND == pytest.approx(parked, rel=0.15)
    assert counts[-2] == pytest.approx(300 * 50, rel=0.3)


def test_waiting_for_a_processor_is_told_from_using_one(java):
    result = java.run("Starved", options="event=wall,wall=10ms", prefix=ONE_PROCESSOR)
    figures = result.figures

    def credited(selector):
        return result.profile.count(selector) * 10 * MILLISECOND

    assert credited("Starved.spin;...;[running]") == pytest.approx(figures["elapsed"], rel=0.15)
    assert credited("Starved.spin;...;[running]$") == pytest.approx(figures["cpu"], rel=0.3)
    assert credited("Starved.nap") == pytest.approx(figures["napped"], rel=0.15)
    assert credited("Starved.nap;...;[running]$") <= 50 * MILLISECOND


def test_a_woken_thread_without_a_processor_is_not_asleep(java):
    process = java.start("Starved", options="event=wall,wall=5ms", prefix=ONE_PROCESSOR)
    process.wait_for_output("ready")
    os.setpriority(os.PRIO_PROCESS, int(re.findall(r"napper=(\d+)", process.stdout)[0]), 19)
    result = process.finish()
    credited = result.profile.count("Starved.nap;...;[waiting_for_cpu]$") * 5 * MILLISECOND
    # On a busy machine the ticker is late too, and sees only some of the delays.
    delayed, slack = result.figures["delayed"], 100 * MILLISECOND
    assert 0.3 * delayed - slack < credited < 1.5 * delayed + slack
    assert result.profile.count("Starved.nap;...;[running]$") <= 10


def test_time_for_which_the_whole_process_is_held_back_is_not_running(java):
    """As under a cgroup's quota, the ticker is held back too."""
    process = java.start("Starved", options="event=wall,wall=10ms")
    process.wait_for_output("ready")
    process.send_line()
    while process.popen.poll() is None:
        process.send_signal(signal.SIGSTOP)
        time.sleep(0.08)
        process.send_signal(signal.SIGCONT)
        time.sleep(0.02)
    result = process.finish()
    for leaf, figure in ("[running]$", "cpu"), ("[running]", "elapsed"):
        credited = result.profile.count(f"Starved.spin;...;{leaf}") * 10 * MILLISECOND
        assert credited == pytest.approx(result.figures[figure], rel=0.3, abs=150 * MILLISECOND)


def test_signals_are_bounded_and_totals_hold(java):
    result = java.run("Wakers", 1000, 4, options="event=wall")
    for method, tolerance in ("shortNap", 0.5), ("longNap", 0.2):
        credited = result.profile.count(f"Wakers.{method}") * 50 * MILLISECOND
        assert credited == pytest.approx(result.figures[method], rel=tolerance), method
    metadata = result.profile.metadata
    assert "stand for the rest" in metadata["notice.wall_thinned"]
    start, end = (datetime.fromisoformat(metadata[key][:-1]) for key in ("start", "end"))
    # Two bursts, and at most 41 in a tick. The threads move 2,000 times a second.
    assert 500 < int(metadata["samples"]) < 1600 + 820 * (end - start).total_seconds()


def test_each_wait_of_a_busy_pool_is_one_row(java, sampler):
    output = java.run("Pool", 200, 3, agent="file=out.samples,event=wall").stdout
    waits = re.findall(r"wait (\S+) (\d+) (\d+)", output)
    found = rows(sampler, "out.samples", "--include", "Pool.query", "--longer-than", "150ms")

    def is_row_of(row, thread, start, length):
        return (
            row["thread"] == thread
            and abs(row["time_us"] - int(start)) < 100_000
            and abs(row["duration_us"] - int(length)) < 125_000
        )

    matched = sum(any(is_row_of(row, *wait) for row in found) for wait in waits)
    assert 0.8 * len(waits) < matched <= len(found) <= len(waits)


@pytest.mark.skipif(not JAR.exists(), reason="sampler.jar was not built")
def test_waits_in_one_place_keep_their_own_labels(java):
    result = java.run("Relabelled", options="event=wall,wall=5ms", classpath=[JAR])
    for label in "brief", "long":
        credited = result.profile.count(f"^[nap={label}];...;Relabelled.nap") * 5 * MILLISECOND
        assert credited == pytest.approx(result.figures[label], rel=0.3), label


def test_ticks_go_on_while_the_drain_thread_is_held(java):
    process = java.start("Wakers", 20, 3, options="event=wall,wall=10ms")
    process.wait_for_output("ready")
    [drain] = threads_named(process, "sampler drain")
    seize, interrupt, detach, any_thread = 0x4206, 0x4207, 17, 0x40000000
    ptrace = ctypes.CDLL(None).ptrace
    if ptrace(seize, drain, None, None) != 0:
        pytest.skip("ptrace is not allowed")
    assert ptrace(interrupt, drain, None, None) == 0
    os.waitpid(drain, any_thread)
    time.sleep(2.5)
    assert ptrace(detach, drain, None, None) == 0
    result = process.finish()
    for method in "shortNap", "longNap":
        credited = result.profile.count(f"Wakers.{method}") * 10 * MILLISECOND
        assert credited == pytest.approx(result.figures[method], rel=0.15), method


def test_time_of_threads_that_block_the_signal_is_marked_even_if_they_end(java):
    result = java.run("Departures", java.library("departures.c"), "deaf", options="event=wall")
    marked = result.profile.count("[incomplete:no_answer]") * 50 * MILLISECOND
    # One lives two seconds, and the other to the end. Both are found a little late.
    lives = 2000 * MILLISECOND + result.figures["nanos"]
    assert lives - 1800 * MILLISECOND < marked < lives * 1.5


def test_a_run_shorter_than_the_interval_is_not_empty(java):
    assert 3 < java.profile("Hello", options="event=wall,wall=1h").total < 100


def test_a_window_of_idle_threads_is_small(java, tmp_path):
    process = java.start("Crowd", 2000, agent="dir=out,wall,loop=3s")
    process.wait_for_output("ready")
    earlier = {file.stem for file in (tmp_path / "out").glob("*.journal")}
    sizes = {}

    def find_small_window():
        for file in (tmp_path / "out").iterdir():
            if file.stem > max(earlier, default=""):
                with contextlib.suppress(FileNotFoundError):
                    sizes[file] = file.stat().st_size
        return any(
            4000 < size < 20_000 and 4000 < sizes.get(file.with_suffix(".journal"), 0) < 20_000
            for file, size in sizes.items()
            if file.suffix == ".samples"
        )

    # The first windows also hold each thread's way to its wait.
    wait_until(find_small_window, "a window of under 20 kB")


@pytest.mark.parametrize("has_wall", [False, True])
def test_a_later_session_counts_threads_that_were_idle_before(java, sampler, tmp_path, has_wall):
    process = java.start("Crowd", 2000, agent="dir=out,wall" if has_wall else "dir=out")
    process.wait_for_output("ready")
    sampler("record", process.pid, "-d", "3s", "-e", "wall", "-o", "later.txt.gz")
    profile = Profile.read(tmp_path / "later.txt.gz")
    # Not by the main thread's count: among so many, a single thread's is rough.
    start, end = (datetime.fromisoformat(profile.metadata[key]) for key in ("start", "end"))
    ticks = (end - start) / timedelta(milliseconds=50)
    assert ticks >= 15
    assert profile.count("Crowd.idle;...;[parked]$") == pytest.approx(2000 * ticks, rel=0.3)
    wait_until(lambda: len(threads_named(process, "sampler wall")) == has_wall, "the ticker's end")

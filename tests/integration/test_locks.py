"""Waits for locks and their holders, against totals that the programs measure themselves."""

import json
import re
import time

import pytest

from attaching import JVM_NOTICE, load_with_jcmd
from harness import OPENJ9, Profile, every_jvm, one_jvm, wait_until

JUC = "java/util/concurrent/locks"
CLASSES = [
    "Holders$Ledger",
    f"{JUC}/ReentrantLock$NonfairSync",
    f"{JUC}/ReentrantReadWriteLock$NonfairSync",
]
CYCLE = (
    'deadlock of 3 threads: "ann" waits for ReentrantLock$NonfairSync held by "bob", which waits '
    'for ReentrantLock$FairSync held by "cy", which waits for {} held by "ann"'
)


def check_waits(result, tolerance):
    profile, figures = result.profile, result.figures
    leaves = {
        "monitor": "Contention$Ledger",
        "reentrant": f"{JUC}/ReentrantLock$FairSync",
        "write": f"{JUC}/ReentrantReadWriteLock$FairSync",
    }
    for method, leaf in leaves.items():
        credited = profile.count(f"Contention.{method};...;{leaf}$")
        assert credited == pytest.approx(figures[method], rel=tolerance), f"{method}\n{profile}"
    assert profile.count("Contention.hold;...;*/LockSupport.parkNanos;*.park;*$") == 0
    assert profile.count("*/CountDownLatch.await") == 0
    assert profile.count("*ConditionObject$") == 0


@every_jvm()
def test_time_waited_for_each_kind_of_lock(java):
    check_waits(java.run("Contention", 5000, 25, options="event=lock,lock=10ms"), 0.1)


def test_waits_below_the_threshold_are_sampled(java):
    result = java.run("Contention", 50, 2500, options="event=lock,lock=2ms")
    check_waits(result, 0.25)
    assert 500 < int(result.profile.metadata["samples"]) < 20_000


@every_jvm(since=21)
def test_virtual_threads_wait_for_locks_too(java):
    flags = [f"-DmonitorsUnmount={java.jvm.version >= 24}"]
    options = "event=lock,lock=10ms"
    check_waits(java.run("Contention", 5000, 100, "virtual", options=options, flags=flags), 0.2)


def test_a_wait_that_never_ends_counts_in_each_window(java, tmp_path):
    stuck = java.run("Stuck", agent="dir=out,loop=1s,event=lock").figures["stuck"]
    paths = (tmp_path / "out").glob("*.lock.collapsed.gz")
    counts = [Profile.read(path).count("Stuck.enter") for path in paths]
    assert sum(counts) == pytest.approx(stuck, rel=0.2)
    assert sum(count > 0 for count in counts) >= 2


def needs_hotspot(java):
    if java.jvm.kind == OPENJ9:
        pytest.skip("holders need the hotspot back end")


def folded(sampler, path, *options):
    return Profile.parse(sampler("merge", path, "-e", "lock", *options, "-o", "-").stdout)


def rows(sampler, path, *options):
    lines = sampler("samples", path, "-e", "lock", *options, "--json").stdout.splitlines()
    return [json.loads(line) for line in lines]


def check_blame(java, sampler, *arguments, flags=(), share=0.7):
    """The margin is for a busy machine, on which a woken waiter is slow to take a free lock."""
    needs_hotspot(java)
    path = java.folder / "locks.samples"
    result = java.run("Holders", *arguments, agent=f"event=lock,file={path}", flags=flags)
    waits, holders = folded(sampler, path), folded(sampler, path, "--holders")
    assert holders.total == waits.total
    assert waits.count("Holders.visit") == pytest.approx(result.figures["waited"], rel=0.25)
    assert holders.count("Holders.outside") == 0
    assert "deadlock" not in sampler("top", path, "-e", "lock", "--json").stdout
    for leaf in CLASSES:
        assert holders.count(f"{leaf}$") == waits.count(f"{leaf}$") > 0
        holders.having(f"{leaf}$").assert_share("Holders.hog;...;Holders.slow", share)
    return path


@every_jvm()
def test_the_long_holder_gets_the_blame_and_peers_name_each_other(java, sampler):
    path = check_blame(java, sampler, 1000, "sleep", "platform", "platform")
    blamed = [row for row in rows(sampler, path, "--holders") if "Holders.slow" in row["stack"]]
    pairs = {(row["thread"], row["waiter"]) for row in blamed}
    assert pairs >= {(f"hog-{i}", f"visitor-{i}{letter}") for i in range(3) for letter in "ab"}
    assert "parked" in {row["state"] for row in blamed}
    held = [row for row in rows(sampler, path) if row["stack"][-1] in CLASSES and "holder" in row]
    assert len(held) > 10
    assert all(
        re.search(r"\d", row["holder"])[0] == re.search(r"\d", row["thread"])[0] for row in held
    )


@one_jvm(prefer=21)
def test_a_running_holder_is_sampled_under_zgc_and_the_jni_checks(java, sampler):
    flags = ["-Xcheck:jni", *(["-XX:+UseZGC"] if java.jvm.version >= 17 else [])]
    check_blame(java, sampler, 1500, "spin", "platform", "platform", flags=flags, share=0.5)


# Before JDK 24 each thread that holds or awaits a monitor keeps a carrier.
CARRIERS = ["-Djdk.virtualThreadScheduler.parallelism=6"]


@every_jvm(since=21)
def test_virtual_holders_and_waiters(java, sampler):
    check_blame(java, sampler, 1500, "sleep", "virtual", "virtual", flags=CARRIERS, share=0.6)


@one_jvm(since=21, prefer=25)
@pytest.mark.parametrize("kinds", [("virtual", "platform"), ("platform", "virtual")], ids="-".join)
def test_virtual_and_platform_threads_hold_each_other_up(java, sampler, kinds):
    check_blame(java, sampler, 1500, "sleep", *kinds, flags=CARRIERS, share=0.6)


@one_jvm(since=21)
@pytest.mark.parametrize(("waiters", "idle"), [(100, 10_000), (10_000, 0)])
def test_the_waits_among_very_many_virtual_threads_add_up(java, sampler, waiters, idle):
    needs_hotspot(java)
    path = java.folder / "locks.samples"
    result = java.run("Bystanders", waiters, idle, 2500, agent=f"event=lock,file={path}")
    credited = folded(sampler, path).count(f"{JUC}/ReentrantLock$NonfairSync$")
    assert credited == pytest.approx(result.figures["waited"], rel=0.3)
    folded(sampler, path, "--holders").assert_share("Bystanders.hold", 0.5)


@one_jvm()
def test_holders_follow_the_filters_of_the_waits_into_every_window(java, sampler):
    needs_hotspot(java)
    options = "event=lock,dir=out,loop=1s,include=Holders.visit,exclude=*Ledger"
    java.run("Holders", 2200, "sleep", "platform", "platform", agent=options)
    paths = sorted((java.folder / "out").glob("*.samples"))
    assert len(paths) >= 2 and not list((java.folder / "out").glob("*holder*"))
    for path in paths:
        assert folded(sampler, path, "--holders").total == folded(sampler, path).total
    holders = folded(sampler, java.folder / "out", "--holders")
    assert holders.count("Holders$Ledger") == 0
    holders.assert_share("Holders.slow", 0.7)
    page = java.folder / "holders.html"
    sampler("flame", java.folder / "out", "-e", "lock", "--holders", "-o", page)
    assert page.stat().st_size > 0


@one_jvm()
def test_the_portable_back_end_knows_no_holders_and_says_so(java, sampler):
    path = java.folder / "locks.samples"
    options = f"event=lock,backend=portable,file={path}"
    java.run("Holders", 300, "sleep", "platform", "platform", agent=options, stderr=None)
    holders = folded(sampler, path, "--holders")
    assert holders.count("^[unknown_holder]") == folded(sampler, path).total > 0
    assert "who holds a lock" in sampler("top", path, "-e", "lock", "--json").stdout


@one_jvm(since=11, prefer=21)
def test_holders_and_deadlocks_take_no_safepoints(java, sampler):
    needs_hotspot(java)
    flags = ["-Xlog:safepoint:file=safepoints.log"]
    process = java.start("Deadlock", "platform", agent="event=lock,file=x.samples", flags=flags)
    process.wait_for_output("ready")
    log = java.folder / "safepoints.log"
    before = len(log.read_text())
    wait_until(lambda: "deadlock of" in sampler("status", process.pid).stdout, "the notice")
    causes = re.findall(r'Safepoint "(\w+)"|region: (\w+)', log.read_text()[before:])
    assert {"".join(cause) for cause in causes} <= {"Cleanup", "RevokeBias", "EnableBiasedLocking"}
    process.finish()
    assert folded(sampler, java.folder / "x.samples", "--holders").count("Deadlock.holding") > 0


def check_deadlock(sampler, process, monitor="Deadlock$Account"):
    def notice():
        found = re.search(r"deadlock of .*", sampler("status", process.pid).stdout)
        return found and found[0]

    assert wait_until(notice, "the deadlock's notice", timeout=20) == CYCLE.format(monitor)
    process.send_line()
    wait_until(lambda: not notice(), "the notice to go")


@every_jvm()
def test_status_names_a_deadlock_until_it_ends(java, sampler):
    needs_hotspot(java)
    process = java.start("Deadlock", "platform", options="event=lock")
    process.wait_for_output("ready")
    check_deadlock(sampler, process)
    assert "ann" in process.finish().profile.metadata["notice.deadlock"]


@every_jvm(since=21)
def test_a_deadlock_of_virtual_threads(java, sampler):
    needs_hotspot(java)
    process = java.start("Deadlock", "virtual", options="event=lock", flags=CARRIERS)
    process.wait_for_output("ready")
    check_deadlock(sampler, process)
    process.finish()


@one_jvm()
def test_a_deadlock_from_before_the_attach_is_found_and_timed_waits_are_none(java, sampler):
    needs_hotspot(java)
    process = java.start("Deadlock", "platform")
    process.wait_for_output("ready")
    time.sleep(0.5)
    load_with_jcmd(java, process, "event=lock,file=locks.txt")
    check_deadlock(sampler, process, monitor="a monitor")
    process.finish(stderr=JVM_NOTICE)

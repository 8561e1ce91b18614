"""The event `pause`, the threads that it holds, and the readings of the process."""

import contextlib
import json
import os
import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from attaching import JVM_NOTICE

from harness import OPENJ9, ZERO, every_jvm, oldest_and_newest_jvm, one_jvm, wait_until

MIB = 1 << 20
HEAP = ["-Xms300m", "-Xmx300m", "-Xmn60m"]
# For each JDK, collectors that differ in their pauses or in where they keep their usage.
COLLECTORS = {
    8: ["Serial", "ConcMarkSweep"],
    11: ["G1"],
    17: ["Parallel", "Shenandoah"],
    21: ["Z"],
    25: ["G1", "Z"],
}


def rows(sampler, path, event):
    lines = sampler("samples", path, "-e", event, "--json", status=None).stdout.splitlines()
    return [json.loads(line) for line in lines]


def summary(sampler, path, *options):
    return json.loads(sampler("top", path, "--json", *options).stdout)


def time_by_cause(pauses):
    times = Counter()
    for pause in pauses:
        (cause,) = pause["stack"]
        times[cause] += pause["value"] / 1e9
    return times


def safepoint_log(jvm):
    if jvm.version == 8:
        return ["-Xloggc:safepoints.log", "-XX:+PrintGCApplicationStoppedTime"]
    return ["-Xlog:safepoint:file=safepoints.log"]


def logged_pauses(folder):
    text = (folder / "safepoints.log").read_text()
    seconds = [float(number) for number in re.findall(r"were stopped: ([\d.]+)", text)]
    return seconds + [int(number) / 1e9 for number in re.findall(r"Total: (\d+) ns", text)]


def start_pauses(java, rounds=2, **arguments):
    process = java.start("Pauses", rounds, **arguments)
    process.wait_for_output("ready")
    return process


def let_pause(process):
    process.send_line()
    process.wait_for_output("done")


def collectors_of(jvm):
    if not os.environ.get("SAMPLER_TEST_ALL_COLLECTORS"):
        return COLLECTORS.get(jvm.version, ["G1"])
    concurrent = ["Z", "Shenandoah"] if jvm.version >= 17 else ["ConcMarkSweep"]
    return ["Serial", "Parallel", "G1", *concurrent]


@every_jvm()
def test_pauses_and_heap_agree_with_the_jvm(java, sampler, tmp_path):
    for collector in collectors_of(java.jvm):
        flags = [f"-XX:+Use{collector}GC", *HEAP, *safepoint_log(java.jvm), "-XX:-PrintWarnings"]
        if collector != "ConcMarkSweep":
            flags.append("-XX:-UsePerfData")
        process = start_pauses(java, agent="file=out.samples", flags=flags)
        let_pause(process)
        heap = process.finish().figures["heap"]

        pauses, logged = rows(sampler, "out.samples", "pause"), logged_pauses(tmp_path)
        times = time_by_cause(pauses)
        assert sum(times.values()) == pytest.approx(sum(logged), rel=0.1), collector
        assert 0.95 * len(logged) <= len(pauses) <= len(logged), collector
        assert sum(pause["stack"] == ["ThreadDump"] for pause in pauses) == 200, collector
        full = [pause for pause in pauses if pause["stack"][0].startswith("Full GC (")]
        assert len(full) == (0 if collector in ("Z", "Shenandoah") else 2), times
        assert len(times) >= 3 and "Safepoint" not in times, times

        totals = summary(sampler, "out.samples")
        assert not totals["notices"].keys() & {"pause", "heap_used"}
        assert totals["last_heap_bytes"] == pytest.approx(heap, rel=0.35), collector
        assert heap < totals["peak_resident_bytes"] < 1500 * MIB
        assert 0.5 < totals["explained"] < 1.3, collector


@one_jvm(since=11, prefer=21)
def test_pauses_are_recorded_after_an_attach(java, sampler):
    process = start_pauses(java, 10_000, flags=[*HEAP, "-XX:+UseG1GC", "-XX:+PerfDisableSharedMem"])
    process.send_line()
    sampler("record", process.pid, "-d", "2", "-o", "out.samples")
    causes = time_by_cause(rows(sampler, "out.samples", "pause"))
    assert causes.keys() & {"ThreadDump", "G1CollectForAllocation", "Full GC (G1CollectFull)"}
    assert re.fullmatch(JVM_NOTICE, process.stderr)


@one_jvm(kinds=(ZERO,))
def test_zero_tells_of_every_pause(java, sampler):
    java.run("Pauses", 1, agent="file=out.samples", flags=HEAP, stderr=None, timeout=30)
    assert time_by_cause(rows(sampler, "out.samples", "pause"))["ThreadDump"] > 0


@one_jvm(since=11)
def test_collections_right_at_the_start_are_named(java, sampler):
    flags = ["-XX:+UseSerialGC", "-Xmn2m", "-XX:MaxTenuringThreshold=0"]
    java.run("Pauses", 0, agent="file=out.samples", flags=flags)
    causes = time_by_cause(rows(sampler, "out.samples", "pause"))
    assert any("CollectForAllocation" in cause for cause in causes), causes


@oldest_and_newest_jvm()
def test_held_threads_are_paused_and_sleepers_sleep(java, sampler):
    process = start_pauses(java, agent="file=out.samples,wall=2ms", flags=HEAP)
    let_pause(process)
    process.finish()
    long_pauses = [row for row in rows(sampler, "out.samples", "pause") if row["value"] > 5e6]
    states = {name: Counter() for name in ("spinner", "sleeper", "main")}
    for row in rows(sampler, "out.samples", "wall"):
        if row["thread"] in states:
            states[row["thread"]][row["state"]] += row["value"] * 2e6
    spinner = states["spinner"]
    assert spinner["paused"] > 0.2 * sum(pause["value"] for pause in long_pauses) > 0
    assert spinner["in_system_call"] + spinner["blocked"] < 0.1 * spinner.total(), spinner
    assert states["main"]["paused"] > 0
    assert states["sleeper"]["sleeping"] > 0.9 * states["sleeper"].total()


@one_jvm()
def test_a_pause_that_never_ends_survives_a_kill(java, sampler):
    flags = ["-Xbatch", "-XX:-TieredCompilation", "-XX:+UseSerialGC", "-XX:LoopUnrollLimit=0"]
    flags += ["-XX:-UseCountedLoopSafepoints"]
    process = java.start("LongPause", agent="dir=profiles,loop=1s", flags=flags)
    process.wait_for_output("ready")

    def longest():
        pauses = rows(sampler, "profiles", "pause")
        return max(pauses, key=lambda pause: pause["value"], default={"value": 0})

    wait_until(lambda: longest()["value"] > 2.5e9, "a pause over several windows", 30)
    process.kill()
    pause = longest()
    assert pause["stack"] == ["ThreadDump"]
    assert pause["value"] == pytest.approx(pause["duration_us"] * 1000, rel=0.01)


def assert_only_collections(java, sampler, flags):
    process = start_pauses(java, agent="file=out.samples", flags=flags)
    let_pause(process)
    process.finish(stderr=None)
    pauses = rows(sampler, "out.samples", "pause")
    assert 2 <= len(pauses) < 100 and time_by_cause(pauses).keys() == {"GC"}
    assert "only garbage collections" in summary(sampler, "out.samples")["notices"]["pause"]


@one_jvm(since=11, prefer=21)
def test_a_stripped_jvm_tells_of_its_collections(java, sampler, tmp_path):
    subprocess.run(["cp", "-Rs", java.jvm.home, tmp_path / "jdk"], check=True)
    library = tmp_path / "jdk/lib/server/libjvm.so"
    original = library.resolve()
    library.unlink()
    strip = ["strip", "-R", ".gnu_debuglink", "-R", ".note.gnu.build-id"]
    subprocess.run([*strip, "-o", library, original], check=True)
    flags = [f"-XXaltjvm={library.parent}", "-Xshare:off", *HEAP]
    assert_only_collections(java, sampler, flags)
    assert summary(sampler, "out.samples")["last_heap_bytes"] > 30 * MIB


@one_jvm(kinds=(OPENJ9,))
def test_openj9_tells_of_its_collections(java, sampler):
    assert_only_collections(java, sampler, HEAP)


@contextlib.contextmanager
def cgroup_with_quota():
    """Yields the folder of a new group, below this process's own, with a fifth of a CPU."""
    own = re.search(r"^\d+:(?:\w+,)*cpu(?:,\w+)*:(.*)", Path("/proc/self/cgroup").read_text(), re.M)
    if not own:
        pytest.skip("needs the cpu controller of cgroups v1")
    group = Path(f"/sys/fs/cgroup/cpu{own[1]}/sampler-test-{os.getpid()}")
    try:
        group.mkdir()
    except OSError as error:
        pytest.skip(f"cannot make a cgroup: {error}")
    try:
        (group / "cpu.cfs_quota_us").write_text("20000")
        yield group
    finally:
        group.rmdir()


def test_throttling_is_recorded(java, sampler):
    with cgroup_with_quota() as group, java:
        enter = ["sh", "-c", 'echo $$ > "$0" && exec "$@"', str(group / "cgroup.procs")]
        java.run("Pauses", 0, agent="file=out.samples", prefix=enter)
        counted = int(re.search(r"throttled_time (\d+)", (group / "cpu.stat").read_text())[1])
    recorded = summary(sampler, "out.samples").get("throttled_us", 0) * 1000
    assert 0.1 * counted <= recorded <= counted

"""`wall` on virtual threads, mounted or not.

Each JDK is tried with one collector. SAMPLER_TEST_ALL_COLLECTORS=1 tries it with all of them.
"""

import json
import os
import re
import subprocess

import pytest

from harness import BUILD, Profile, every_jvm, one_jvm

COLLECTORS = {
    "G1": ["-XX:+UseG1GC"],
    "Z": ["-XX:+UseZGC"],
    "Shenandoah": ["-XX:+UseShenandoahGC"],
    "Parallel": ["-XX:+UseParallelGC"],
    "Serial": ["-XX:+UseSerialGC", "-XX:-UseCompressedOops"],
}
DIAGONAL = {21: "G1", 25: "Z", 27: "Shenandoah"}
ALL_COLLECTORS = bool(os.environ.get("SAMPLER_TEST_ALL_COLLECTORS"))
each_collector = pytest.mark.parametrize("collector", COLLECTORS if ALL_COLLECTORS else ["usual"])

ROOT = "^jdk/internal/vm/Continuation.enter"
ONE_CARRIER = "-Djdk.virtualThreadScheduler.parallelism=1"
FIRST_JDK_THAT_UNMOUNTS_IN_MONITORS = 24


def flags_for(java, collector):
    flags = COLLECTORS[DIAGONAL.get(java.jvm.version, "G1") if collector == "usual" else collector]
    if subprocess.run([*java.jvm.command(), *flags, "-version"], capture_output=True).returncode:
        pytest.skip(f"{java.jvm.name} does not take {flags}")
    return [*flags, "-Xmx128m"]


def run_wall(java, program, *args, millis=20, options="", flags=(), **arguments):
    agent = ",".join(filter(None, [f"wall={millis}ms,cpulimit=100%,file=wall.samples", options]))
    return java.run(program, *args, agent=agent, flags=flags, stdout=".*", **arguments)


def wall_profile(sampler, folder):
    sampler("merge", "-e", "wall", "wall.samples", "-o", "wall.collapsed.gz")
    return Profile.read(folder / "wall.collapsed.gz")


def waiting_in(method):
    return ";".join([f"{ROOT};...", *["Waiters.layer"] * 21, "*", f"Waiters.{method}"])


@every_jvm(since=21)
@each_collector
def test_totals_are_what_the_threads_measured(java, sampler, tmp_path, collector):
    spent = run_wall(java, "Waiters", 2, 500, "garbage", flags=flags_for(java, collector)).figures
    profile = wall_profile(sampler, tmp_path)
    # Few threads wait in the last two, and a busy machine lets the agent look when they do not.
    for method, margin in {"endless": 0.2, "medium": 0.2, "brief": 0.25, "request": 0.35}.items():
        counted = profile.count(waiting_in(method)) * 20
        assert counted == pytest.approx(spent[method], rel=margin), method
    assert profile.share("[incomplete:frozen_frames]") < 0.01
    assert "notice.virtual_threads_sampled" not in profile.metadata


@one_jvm(since=21, prefer=25)
def test_a_multitude_is_sampled_and_weighed_within_memlimit(java, sampler, tmp_path):
    flags = ["-XX:+UseParallelGC", "-Xms1g", "-Xmx1g"]
    spent = run_wall(java, "Waiters", 3, 125_000, options="memlimit=8m", flags=flags).figures
    profile = wall_profile(sampler, tmp_path)
    for method in ("endless", "medium"):
        assert profile.count(waiting_in(method)) * 20 == pytest.approx(spent[method], rel=0.15)
    assert "weighted subset" in profile.metadata["notice.virtual_threads_sampled"]
    assert profile.share("[incomplete:*]") < 0.01


@every_jvm(since=21)
@each_collector
def test_each_wait_is_one_row_with_its_state_and_thread(java, sampler, collector):
    flags = [*flags_for(java, collector), "-Djdk.virtualThreadScheduler.parallelism=6"]
    ids = run_wall(java, "Postures", flags=flags, classpath=[BUILD / "sampler.jar"]).figures
    listed = sampler("samples", "wall.samples", "-e", "wall", "--longer-than", "250ms", "--json")
    rows = [json.loads(line) for line in listed.stdout.splitlines()]

    def waits_of(name):
        return [
            row
            for row in rows
            if row["thread"] == name and any(f"Postures.{name}" in frame for frame in row["stack"])
        ]

    monitors_pin = java.jvm.version < FIRST_JDK_THAT_UNMOUNTS_IN_MONITORS
    for name, state, is_pinned in [
        ("sleeps", "sleeping", False),
        ("parks", "parked", False),
        ("waits", "waiting", monitors_pin),
        ("blocks", "blocked", monitors_pin),
        ("pins", "sleeping", True),
    ]:
        waits = waits_of(name)
        assert waits and (is_pinned or len(waits) == 1), (name, waits)
        for row in waits:
            assert (row["state"], row.get("pinned", False)) == (state, is_pinned), row
            assert row["thread_id"] == ids[name]
            assert "jdk/internal/vm/Continuation.enter" in row["stack"][:2]
        assert 0.9e6 < sum(row["duration_us"] for row in waits) < 4e6, name
    assert waits_of("sleeps")[0]["stack"][0] == "[tenant=acme]"
    naps = [row["duration_us"] for row in waits_of("naps")]
    assert 2 <= len(naps) <= 3 and max(naps) < 0.95e6
    assert len({row["thread_id"] for row in waits_of("subtask")}) == 2


def is_a_stack_of_switchers(stack):
    """One that was sampled on the way down or up is shorter, but never reaches `leave`."""
    own = "".join(frame[10] for frame in stack if re.fullmatch(r"Switchers\.(left|right)", frame))
    if "Switchers.leave" in stack:
        return own in ("l" * 40, "r" * 70) and "Switchers.alternate" in stack
    return re.fullmatch("l{0,40}|r{0,70}", own) is not None


@every_jvm(since=21)
@each_collector
def test_threads_that_keep_switching_have_true_stacks_and_count_once(
    java, sampler, tmp_path, collector
):
    # Code that is inlined can be credited with a neighbour's instructions.
    apart = ["-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,Switchers::leave"]
    flags = [*flags_for(java, collector), ONE_CARRIER, *apart]
    agent = "interval=500us,wall=2ms,cpulimit=100%,file=wall.samples"
    result = java.run("Switchers", 1.5, "garbage", agent=agent, flags=flags, stdout=".*")
    sampler("merge", "-e", "cpu", "wall.samples", "-o", "cpu.collapsed.gz")
    cpu, wall = Profile.read(tmp_path / "cpu.collapsed.gz"), wall_profile(sampler, tmp_path)
    for profile in (cpu, wall):
        profile.without("[incomplete:*]").assert_share(is_a_stack_of_switchers, 1)
        assert profile.share("[incomplete:frozen_frames]") < 0.03
    switching = wall.having("Switchers.alternate").without("[incomplete:*]")
    switching.assert_share(ROOT, 0.97)
    assert switching.total * 2 == pytest.approx(result.figures["lived"], rel=0.3)
    assert switching.share("[waiting_for_cpu]") > 0.25


@one_jvm(since=21, prefer=21)
def test_threads_that_waited_before_an_attach_are_counted(java, sampler, tmp_path):
    process = java.start("Waiters", 600, 500)
    process.wait_for_output("started")
    sampler("record", process.pid, "-d", "1.5s", "-e", "wall", "-o", "wall.samples")
    profile = wall_profile(sampler, tmp_path)
    main = profile.count("^Waiters.main")
    assert main > 10
    assert profile.count(waiting_in("endless")) / main == pytest.approx(400, rel=0.25)


@one_jvm(since=21, prefer=21)
def test_untracked_threads_are_said_to_be_missing(java, sampler, tmp_path):
    flags = ["-Djdk.trackAllThreads=false"]
    run_wall(java, "Waiters", 0.7, 50, flags=flags, stderr=".*trackAllThreads=false.*")
    profile = wall_profile(sampler, tmp_path)
    assert "not started by an executor" in profile.metadata["notice.virtual_threads"]
    assert profile.count(waiting_in("medium")) > 100
    assert profile.count("Waiters.endless;...;[parked]") == 0


@one_jvm(since=21, prefer=21)
def test_the_portable_back_end_says_what_it_misses(java, sampler, tmp_path):
    run_wall(java, "Waiters", 0.2, 50, options="backend=portable", stderr=".*")
    notice = wall_profile(sampler, tmp_path).metadata["notice.virtual_threads"]
    assert "cannot list virtual threads" in notice


@one_jvm(since=21, prefer=21)
@pytest.mark.parametrize("backend", ["hotspot", "portable"])
def test_cpu_samples_tell_virtual_threads_apart(java, sampler, backend):
    java.run("Virtual", 0.7, agent=f"backend={backend},file=cpu.samples", stderr=".*")
    listed = sampler("samples", "cpu.samples", "-e", "cpu", "-I", "Virtual.burn", "--json")
    rows = [json.loads(line) for line in listed.stdout.splitlines()]
    threads = {(row["thread_id"], row["thread"]) for row in rows if row.get("virtual")}
    named = {(number, name) for number, name in threads if name}
    assert 4 < len(named) == len({number for number, _ in named}) <= 16

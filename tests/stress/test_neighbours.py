"""Other tools in the same process, and machines that refuse us something."""

import re
import shutil
import subprocess
from dataclasses import replace

import pytest

from bench.profilers import async_profiler_library
from harness import Profile, every_jvm, one_jvm
from harness.maven import MavenError

from . import neighbour, scenarios
from .scenarios import EVERYDAY, SCRAMBLE, Scenario, agent_flag, all_events, read_windows

WARNINGS = r"(\[sampler\] warn[^\n]*\n)"
SLOW_READS = "the kernel has to copy"
OWN_HANDLER = Scenario("own_handler", "own_handler")


def with_libjsig(java, scenario):
    return replace(scenario, env={"LD_PRELOAD": str(next(java.jvm.home.rglob("libjsig.so")))})


@one_jvm(prefer=25)
def test_the_jni_checks_print_nothing(java):
    scenarios.run(java, Scenario("threads", "threads", ["-Xcheck:jni"]), 0.6)


def test_slow_reads_under_the_jni_checks_are_told_in_a_log_file(java, tmp_path):
    flags = [agent_flag(java, "file=ours.txt,log=log"), "-Xcheck:jni"]
    neighbour.start(java, "work", 0.1, flags).finish(stdout="done\n")
    assert re.search(f"{SLOW_READS}.*-Xcheck:jni", (tmp_path / "log").read_text())


@pytest.mark.parametrize("preloads_libjsig", [False, True], ids=["plain", "libjsig"])
def test_scrambled_walks_beside_the_applications_fault_handler(java, preloads_libjsig):
    scenario = replace(OWN_HANDLER, storm=SCRAMBLE)
    scenarios.run(java, with_libjsig(java, scenario) if preloads_libjsig else scenario, 0.6)


@pytest.mark.parametrize("is_copy", [False, True], ids=["same_file", "copy"])
def test_the_agent_given_twice(java, tmp_path, is_copy):
    library = scenarios.STRESS_AGENT
    if is_copy:
        library = shutil.copy(library, tmp_path)
    second = agent_flag(java, all_events(java, "second"), library)
    first_profile, _ = scenarios.run(java, EVERYDAY, 0.6, [second])
    second_profile = read_windows(tmp_path / "second")
    assert first_profile.count("Everyday.work*") > 0 and second_profile.count("Everyday.work*") > 0


@pytest.fixture
def async_profiler():
    try:
        return async_profiler_library()
    except MavenError as problem:
        pytest.skip(f"needs Maven to fetch async-profiler: {problem}")


def test_reads_stay_fast_after_async_profiler_was_attached(java, sampler, tmp_path, async_profiler):
    process = neighbour.start(java, "pause", 0.5, [agent_flag(java, "file=ours.txt,log=log")])
    process.wait_for_output("ready")
    for command in ("start,event=ctimer,quiet", "stop,file=peer.txt"):
        load = ["JVMTI.agent_load", async_profiler, f'"{command}"']
        subprocess.run([java.jvm.tool("jcmd"), str(process.pid), *load], check=True)
    sampler("status", process.pid)
    process.finish()
    assert (tmp_path / "peer.txt").exists()
    assert SLOW_READS not in (tmp_path / "log").read_text()
    assert Profile.read(tmp_path / "ours.txt").count("Neighbour.after*") > 0


@pytest.mark.parametrize("event", ["ctimer", "itimer"])
@pytest.mark.parametrize("order", [1, -1], ids=["before", "after"])
def test_async_profiler_and_we_both_get_samples(java, tmp_path, async_profiler, order, event):
    peer = f"-agentpath:{async_profiler}=start,event={event},quiet,file=peer.collapsed"
    flags = [peer, agent_flag(java, "file=ours.collapsed")][::order]
    neighbour.start(java, "work", 0.7, flags).finish(stdout="done\n")
    # A process-wide timer, as itimer is, loses signals on a busy machine.
    for name, least in ("peer", 10), ("ours", 50):
        samples = Profile.read(tmp_path / f"{name}.collapsed").count("Neighbour.after*")
        assert least <= samples <= 120, name


@every_jvm(until=11)
def test_waits_with_a_timeout_end_on_time(java):
    flags = [agent_flag(java, all_events(java))]
    figures = neighbour.start(java, "timeouts", 0.05, flags).finish().figures
    assert 490 <= figures["accept_millis"] < 5000
    assert figures["interruptions"] < 20


def test_descriptors_that_the_application_takes_over_are_left_alone(java, sampler, tmp_path):
    process = neighbour.start(java, "take_descriptors", 0.3, [agent_flag(java, all_events(java))])
    process.wait_for_output("ready")
    sampler("status", process.pid, status=None)
    assert process.finish(stderr=WARNINGS + "?").figures["disturbed"] == 0
    assert read_windows(tmp_path / "windows").count("Neighbour.after*") > 0


def test_no_sample_is_lost_while_there_are_no_descriptors(java, tmp_path):
    flags = [agent_flag(java, "dir=windows,loop=1s,wall,lock"), "-XX:-MaxFDLimit"]
    process = neighbour.start(java, "no_descriptors", 0.1, flags, prefix=["prlimit", "--nofile=32"])
    result = process.finish(stdout="done\n", stderr=r"(\[sampler\][^\n]*\n)+")
    assert "Too many open files" in result.stderr
    samples = read_windows(tmp_path / "windows").count("Neighbour.starveOfDescriptors*")
    assert samples == pytest.approx(150, rel=0.3)


@pytest.mark.parametrize("quota", [0, 4])
def test_threads_come_and_go_with_too_few_timers(java, tmp_path, quota):
    agents = [agent_flag(java, all_events(java))]
    prefix = ["prlimit", f"--sigpending={quota}"]
    process = scenarios.start(java, Scenario("threads", "threads"), 0.6, agents, prefix=prefix)
    assert "ulimit -i" in process.finish(stderr=WARNINGS + "+").stderr
    assert read_windows(tmp_path / "windows").count("ThreadTrouble.*") > 0


# The calls that fail, and what the agent must then say. None: it does as well without them.
FILTERS = {
    "timer_create": "timer",
    "timer_settime": "timer",
    "rt_tgsigqueueinfo": None,
    "bind": None,
    "process_vm_readv,flock,getrandom,madvise,perf_event_open,prctl,setitimer": None,
}


def run_filtered(java, calls):
    # -Xcheck:jni makes the agent read through the kernel.
    flags = [agent_flag(java, "file=%e.txt,wall=10ms"), "-Xcheck:jni", "-XX:-UsePerfData"]
    env = {"LD_PRELOAD": str(java.library("deny_call.c")), "DENIED_CALLS": calls}
    process = neighbour.start(java, "work", 0.3, flags, env=env)
    return process.finish(stdout="done\n", stderr=r"(\[sampler\][^\n]*\n)*")


@one_jvm(prefer=21)
@pytest.mark.parametrize("calls", FILTERS)
def test_a_filter_that_fails_optional_calls(java, tmp_path, calls):
    result = run_filtered(java, calls)
    assert re.search(FILTERS[calls] or "", result.stderr)
    cpu, wall = (Profile.read(tmp_path / f"{event}.txt") for event in ("cpu", "wall"))
    assert cpu.count("Neighbour.main;...;Neighbour.work") == pytest.approx(60, rel=0.5)
    assert wall.count("Neighbour.main;...;Neighbour.work") >= 30


def test_a_filter_that_fails_every_timer_is_reported(java):
    assert "timer" in run_filtered(java, "timer_create,setitimer").stderr

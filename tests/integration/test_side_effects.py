"""What sampling costs the application beside time, and what is left once it has stopped."""

import re

import pytest

from harness import BUILD, Profile, every_jvm, one_jvm

JAR = BUILD / "sampler.jar"
NO_TIMERS = ["prlimit", "--sigpending=0"]
TIMER_WARNING = r"[^\n]*cannot give every thread a CPU timer[^\n]*ulimit -i[^\n]*\n"


def events_left_on(trace):
    last_change = {name: how for how, name in re.findall(r"user (en|dis)abled event (.+)", trace)}
    return {name for name, how in last_change.items() if how == "en"}


@every_jvm(since=21)
def test_cpu_and_wall_make_the_jvm_keep_nothing_for_a_virtual_thread(java):
    flags = ["-XX:NativeMemoryTracking=summary"]
    figures = java.run("Multitude", agent="file=%e.txt,wall,threads", flags=flags).figures
    assert figures["before"] > 0
    assert figures["after"] - figures["before"] < 1024


@one_jvm(prefer=21)
def test_threads_that_detach_lose_their_java_frames(java):
    arguments = (java.library("departures.c"), "detach")
    profile = java.profile("Departures", *arguments, options="interval=2ms,threads")
    detached = profile.having("work_detached")
    assert detached.total == pytest.approx(150, rel=0.4)
    assert profile.count("Departures.attached") == pytest.approx(150, rel=0.4)
    assert detached.count("Departures.*") == 0
    detached.assert_share("come_and_go;work_detached", 0.9)


@one_jvm(until=19)
@pytest.mark.parametrize("backend", ["hotspot", "portable"])
def test_a_suspended_thread_holds_up_no_other(java, backend):
    java.run("Suspended", options=f"threads,backend={backend}")


@pytest.mark.skipif(not JAR.exists(), reason="sampler.jar was not built")
@every_jvm(since=11)
def test_a_stopped_profile_leaves_nothing_on_and_the_next_is_right(java, tmp_path):
    flags = ["-XX:TraceJVMTI=ec+", "-Xlog:jvmti=trace:events.log", "-Xcheck:jni"]
    flags.append(f"-agentpath:{java.library('bindings.c')}")
    options = "interval=2ms,wall,alloc=16k,live,lock,threads"
    result = java.run("Sessions", options, agent="standby", classpath=[JAR], flags=flags)

    # The JVM's trace ends when `live` first disposes of its environment.
    trace = (tmp_path / "events.log").read_text()
    second_start = trace.rindex("enabled event ThreadStart")
    empty = trace[: trace.rindex("abled event ThreadEnd", 0, second_start)]
    assert "enabled event MonitorContendedEntered" in empty and "enabled event ObjectFree" in trace
    assert events_left_on(empty) == {"VMInit", "VMDeath"}
    assert not events_left_on(trace) & {"ObjectFree", "GarbageCollectionFinish"}
    for method in "park", "setNativeName":
        libraries = re.findall(rf"bound {method} to (\S+)", result.stdout)
        assert "libsampler.so" in libraries and libraries[-1] == "libjvm.so"

    cpu, live, lock = (Profile.read(tmp_path / f"second-{e}.txt") for e in ("cpu", "live", "lock"))
    for method in "enter", "lock":
        assert lock.count(f"Sessions.{method}") == pytest.approx(result.figures["waited"], rel=0.3)
    assert live.count("Sessions.keep") == pytest.approx(result.figures["kept"], rel=0.2)
    assert cpu.count("^[renamed*];...;Burn.millis") == pytest.approx(50, rel=0.4)


@pytest.mark.parametrize("options", ["interval=1ms", "event=wall,wall=1ms"])
@pytest.mark.parametrize("prefix", [[], NO_TIMERS], ids=["timers", "no_timers"])
def test_a_program_that_replaces_the_jvm_survives(java, prefix, options):
    arguments = (java.library("departures.c"), "exec")
    stderr = f"({TIMER_WARNING})?"
    java.run(
        "Departures", *arguments, options=options, prefix=prefix, stdout="survived\n", stderr=stderr
    )


def test_threads_without_a_timer_get_their_time_where_they_spent_it(java):
    arguments = (java.library("departures.c"), "detach")
    profile = java.profile(
        "Departures", *arguments, options="interval=2ms", prefix=NO_TIMERS, stderr=TIMER_WARNING
    )
    assert profile.count("work_detached") == pytest.approx(150, rel=0.4)
    assert profile.count("Departures.attached") == pytest.approx(150, rel=0.4)
    assert profile.count("Departures.detach") < 10
    assert "ulimit -i" in profile.metadata["notice.no_timers"]


@every_jvm()
@pytest.mark.parametrize("options", ["event=lock", "backend=portable"])
def test_the_jvm_does_not_wait_for_the_agents_threads_at_exit(java, options):
    """HotSpot's VM thread naps 30 times for a thread that stays in native code, and then exits."""
    env = {"LD_PRELOAD": str(java.library("exit_naps.c"))}
    assert any(java.run("Quit", options=options, env=env).figures["naps"] < 30 for _ in range(5))

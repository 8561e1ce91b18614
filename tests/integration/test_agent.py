"""Timers, threads, signals, sessions and exits."""

import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import BUILD, Profile, oldest_and_newest_jvm, one_jvm, wait_until

MILLISECOND = 1_000_000


@pytest.fixture
def native(java):
    return java.library("native_work.c")


def test_only_entry_points_are_exported_and_only_libc_and_zlib_are_needed():
    library = BUILD / "libsampler.so"
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
    names = {line.split()[-1] for line in symbols.splitlines()}
    others = {name for name in names if not name.startswith("Java_sampler_")}
    assert others == {"Agent_OnLoad", "Agent_OnAttach"}

    dynamic = subprocess.check_output(["readelf", "-dW", library], text=True)
    needed = set(re.findall(r"NEEDED.*\[(?:lib)?([a-z]+)", dynamic))
    assert needed <= {"c", "m", "dl", "pthread", "rt", "ld", "z"}
    assert "NODELETE" in dynamic and "BIND_NOW" in dynamic and "STATIC_TLS" not in dynamic


@pytest.mark.parametrize("interval_ms", [10, 1])
def test_threads_that_live_a_millisecond_get_their_due(java, interval_ms):
    result = java.run("Brief", 3, options=f"interval={interval_ms}ms")
    credited = result.profile.count("Brief.brief") * interval_ms * MILLISECOND
    assert credited == pytest.approx(result.figures["brief"], rel=0.25)


def kernel_signals_the_running_thread():
    release = Path("/proc/sys/kernel/osrelease").read_text()
    return tuple(map(int, re.findall(r"\d+", release)[:2])) >= (6, 4)


def test_threads_made_in_c_are_found(java, native):
    result = java.run("NativeWork", "long_threads", native, options="interval=2ms")
    credited = result.profile.count("native_worker") * 2 * MILLISECOND
    assert credited == pytest.approx(result.figures["nanos"], rel=0.2)


@pytest.mark.skipif(not kernel_signals_the_running_thread(), reason="needs Linux 6.4")
def test_brief_threads_made_in_c_are_sampled(java, native):
    result = java.run("NativeWork", "brief_threads", native, options="interval=2ms")
    credited = result.profile.count("native_worker") * 2 * MILLISECOND
    assert 0.3 < credited / result.figures["nanos"] < 1.4


@one_jvm(since=11)
def test_the_collector_and_the_compilers_are_sampled_but_not_the_agent(java):
    profile = java.profile("Garbage", options="interval=1ms,threads", flags=["-XX:+UseG1GC"])
    assert profile.count("^[GC Thread*]") > 0
    assert profile.count("^[C* Comp*]") > 0
    assert profile.count("^[sampler*]") == 0
    assert int(profile.metadata["profiler_cpu"]) > 0
    assert int(profile.metadata["profiler_memory"]) > 0


@oldest_and_newest_jvm()
def test_threads_are_named_as_they_were_when_sampled(java):
    profile = java.profile("Renamed", options="interval=2ms,threads")
    for method, name in [
        ("asCreated", "a name that is too long for the kernel"),
        ("asChosen", "chosen é世"),
        ("asGiven", "given"),
    ]:
        profile.having(f"Renamed.{method}").assert_share(f"^[{name} tid=*]", 1)


@pytest.mark.parametrize(
    "way, status", [("return", 0), ("exit", 3), ("halt", 3), ("native_exit", 3), ("wait", 143)]
)
def test_the_profile_is_written_however_the_jvm_ends(java, native, way, status):
    process = java.start("Ending", way, native, options="")
    if way == "wait":
        process.wait_for_output("waiting")
        process.send_signal(signal.SIGTERM)
    assert 25 <= process.finish(status=status).profile.count("Burn.millis") <= 35


def test_a_real_crash_gets_the_jvms_own_log(java, native, tmp_path):
    flags = ["-XX:-CreateCoredumpOnCrash"]
    java.run(
        "Ending", "crash", native, options="", flags=flags, crash=True, status=None, stdout=".*"
    )
    assert "Java_NativeWork_crash" in next(tmp_path.glob("hs_err*")).read_text(errors="replace")


def test_timeout_writes_the_file_and_deletes_the_timers(java):
    process = java.start("Crowd", 3, options="timeout=500ms")
    process.wait_for_output("ready")
    wait_until(process.profile_path.exists, "the profile")
    timers = Path(f"/proc/{process.pid}/timers")
    wait_until(lambda: not timers.exists() or not timers.read_text(), "no timers")
    written = process.profile_path.read_bytes()
    process.finish()
    assert process.profile_path.read_bytes() == written


def test_two_sessions_each_count_in_their_own_interval(java, tmp_path):
    second = f"-agentpath:{java.jvm.agent}=file=fine.collapsed,interval=2ms,exclude=Split.ten"
    result = java.run("Split", 1.5, options="interval=7ms", flags=[second])
    fine = Profile.read(tmp_path / "fine.collapsed")
    sixty = result.figures["sixty"] / MILLISECOND
    assert result.profile.count("Split.main") * 7 == pytest.approx(1500, rel=0.15)
    assert fine.count("Split.sixty") * 2 == pytest.approx(sixty, rel=0.25)
    assert fine.count("Split.ten") == 0


def test_stack_options_shape_the_stacks(java, tmp_path):
    sessions = {"vmx": "cstack=vmx", "no": "cstack=no", "cut": "jstackdepth=5,include=Deep.burn"}
    flags = [f"-agentpath:{java.jvm.agent}=file={name}.txt,{x}" for name, x in sessions.items()]
    mixed = java.profile("Deep", 20, 0.5, flags=flags).having("Deep.burn")
    vmx, no, cut = (Profile.read(tmp_path / f"{name}.txt") for name in sessions)
    mixed.assert_share("^Deep.main", 0.95)
    vmx.having("Deep.burn").assert_share("JavaMain;...;Deep.main", 0.95)
    assert all("." in frame or frame[0] == "[" for frame in no.without("Deep.main").frames)
    # Each session rounds a part of an interval on its own.
    assert cut.total == pytest.approx(mixed.total, abs=5)
    cut.assert_share(lambda stack: stack[0] == "[truncated]" and len(stack) == 6, 1)


def test_at_the_memory_limit_samples_count_under_shortened_stacks(java):
    profile = java.profile("Maze", 1500, options="interval=1ms,memlimit=4m,jstackdepth=4000")
    shortened = profile.having("^Maze.main;Maze.turn;...;[incomplete:memlimit]$")
    assert shortened.total > 0
    assert int(profile.metadata["shortened"]) > 0
    assert profile.count("Maze.main") == pytest.approx(1500, rel=0.25)


def test_without_timers_it_still_samples_and_says_so(java):
    result = java.run(
        "Split",
        1,
        options="",
        prefix=["prlimit", "--sigpending=0"],
        stderr=r"[^\n]*cannot give every thread a CPU timer[^\n]*ulimit -i[^\n]*\n",
    )
    assert result.profile.count("Split.main") == pytest.approx(100, rel=0.5)
    assert int(result.profile.metadata["threads_without_timer"]) > 0


def test_errno_is_kept(java, native):
    # Without the fault guard, the handler makes system calls that fail.
    result = java.run("NativeWork", "errno", native, options="interval=1ms", flags=["-Xcheck:jni"])
    assert result.figures["changes"] == 0
    assert result.profile.count("Java_NativeWork_watchErrno") > 100


def test_libjsig_changes_nothing(java):
    preload = {"LD_PRELOAD": str(next(java.jvm.home.rglob("libjsig.so")))}
    java.profile("Split", 0.5, env=preload).having("Split.mix").assert_share("^Split.main", 0.95)


@pytest.mark.parametrize("order", ["before", "before_on_our_signal", "after"])
def test_another_user_of_sigprof_gets_its_own_samples(java, native, order):
    is_first = order != "after"
    result = java.run(
        "NativeWork",
        "other_profiler",
        native,
        options=f"signal={signal.SIGPROF.value}" if order == "before_on_our_signal" else "",
        flags=[f"-agentpath:{native}"] if is_first else [],
        env={"KEEP_HANDLER": "1"} if is_first else {},
    )
    assert 15 <= result.figures["samples"] <= 80
    assert result.profile.count("NativeWork.work") == pytest.approx(100, rel=0.2)


@one_jvm(since=25)
@pytest.mark.parametrize("when", ["at_start", "later"])
def test_jfrs_cpu_sampler_gets_its_samples_too(java, tmp_path, when):
    settings = ["filename=cpu.jfr", "jdk.CPUTimeSample#enabled=true"]
    flags = [f"-XX:StartFlightRecording={','.join(settings)}"] if when == "at_start" else []
    process = java.start("Labourer", options="", flags=flags)
    process.wait_for_output("ready")
    if when == "later":
        start = [java.jvm.tool("jcmd"), str(process.pid), "JFR.start", *settings]
        subprocess.run(start, check=True, capture_output=True)
    result = process.finish()
    assert result.profile.count("Labourer.work") == pytest.approx(50, rel=0.2)
    summary = [java.jvm.tool("jfr"), "summary", tmp_path / "cpu.jfr"]
    assert re.search(r"jdk\.CPUTimeSample +[1-9]", subprocess.check_output(summary, text=True))


def test_a_foreign_signal_counts_for_nothing(java, native):
    profile = java.profile("NativeWork", "signals", native)
    assert int(profile.metadata["samples"]) < 200
    assert profile.count("NativeWork.signalSelf") < 100


def test_slow_forks_finish_and_their_children_write_nothing(java, native, tmp_path):
    java.run("NativeWork", "fork", native, agent="file=%p.%e.txt,interval=1ms,wall=1ms")
    (written,) = tmp_path.glob("*.cpu.txt")
    assert Profile.read(written).count("NativeWork.work") == pytest.approx(1000, rel=0.3)


def test_an_idle_jvm_hardly_wakes_the_agent(java):
    process = java.start("Crowd", 50, options="", flags=["-XX:+UseSerialGC"])
    process.wait_for_output("ready")
    tasks = Path(f"/proc/{process.pid}/task").iterdir()
    (drain,) = (task for task in tasks if (task / "comm").read_text() == "sampler drain\n")

    def sleeps():
        return int(
            re.search(r"\nvoluntary_ctxt_switches:\s*(\d+)", (drain / "status").read_text())[1]
        )

    def is_quiet():
        before = sleeps()
        time.sleep(1)
        return sleeps() - before <= 2

    wait_until(is_quiet, "a quiet second", timeout=20)
    process.finish()


@pytest.mark.parametrize("options", ["interval=10ms", "wall=10ms"])
def test_a_thread_whose_walks_outlast_the_interval_still_runs(java, options):
    # -Xcheck:jni makes each doubtful read a system call.
    flags = ["-Xss64m", "-Xcheck:jni", "-Xbatch", "-XX:TieredStopAtLevel=1", "-XX:-Inline"]
    result = java.run(
        "Seesaw", 20_000, 200_000_000, options=f"{options},jstackdepth=30000", flags=flags
    )
    assert result.profile.count("^Seesaw.main;...;Seesaw.work$") > 0


def test_the_jvm_ends_while_daemon_threads_rename_themselves(java):
    for _ in range(5):
        java.run("Restless", options="threads", stdout="")

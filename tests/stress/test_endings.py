"""The process ends, in each way, or a session does, while the agent is at its busiest."""

import os
import random
import signal
import subprocess
import time

import pytest

from harness import BUILD, SAMPLER, Profile, oldest_and_newest_jvm, one_jvm, wait_until

from . import neighbour
from .scenarios import (
    ALLOCATION,
    FASTEST,
    STRESS_AGENT,
    agent_flag,
    agent_status,
    all_events,
    storm_flag,
)

REPEATS = range(int(os.environ.get("SAMPLER_STRESS_REPEATS", 1)))
WAYS = {"return": 0, "exit": 3, "halt": 3, "native_exit": 3, "sigterm": 143}


def start_in_storm(java, way):
    flags = [agent_flag(java, all_events(java), STRESS_AGENT), storm_flag(java)]
    process = neighbour.start(java, way, 0.1, flags)
    process.wait_for_output("ready")
    return process


def end(process, way):
    if way == "sigterm":
        process.send_signal(signal.SIGTERM)
        process.popen.wait(timeout=120)
    process.finish(status=WAYS[way], stdout="ready\n")


def assert_all_is_written(folder, sampler):
    assert {path.suffix for path in folder.glob("[!.]*")} == {".gz", ".samples"}
    assert Profile.parse(sampler("merge", folder).stdout).count("Neighbour.before*") > 0


@pytest.mark.parametrize("repeat", REPEATS)
@pytest.mark.parametrize("way", WAYS)
def test_exit_races_with_rotation(java, sampler, tmp_path, way, repeat):
    process = start_in_storm(java, way)
    # Windows turn on the second.
    time.sleep((random.Random(f"{way}{repeat}").uniform(-0.01, 0.005) - time.time()) % 1)
    end(process, way)
    assert_all_is_written(tmp_path / "windows", sampler)


@pytest.mark.parametrize("repeat", REPEATS)
@pytest.mark.parametrize("way", WAYS)
def test_exit_races_with_record(java, sampler, tmp_path, way, repeat):
    process = start_in_storm(java, way)
    wait_until(lambda: agent_status(process.pid)["profiling"])
    command = [SAMPLER, "record", str(process.pid), "-d", "50ms", "-O", "wall=1ms", "-o", "r.txt"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as record:
        time.sleep(random.Random(f"{way}{repeat}").uniform(0, 0.1))
        end(process, way)
        complaint = record.communicate(timeout=120)[1]
    assert (tmp_path / "r.txt").exists() if record.returncode == 0 else complaint
    assert record.returncode in (0, 1)
    assert_all_is_written(tmp_path / "windows", sampler)


@one_jvm(since=11, prefer=21)
@pytest.mark.parametrize("repeat", REPEATS)
def test_sessions_begin_and_end_while_threads_do(java, tmp_path, repeat):
    backend = "portable" if repeat % 2 else "hotspot"
    arguments = (java.library("hostile.c"), 10, f"file=%e.txt,{FASTEST},{ALLOCATION}")
    flags = [agent_flag(java, f"standby,backend={backend}")]
    java.run("Switching", *arguments, flags=flags, classpath=[BUILD / "sampler.jar"])
    assert Profile.read(tmp_path / "wall.txt").total > 0


@oldest_and_newest_jvm()
def test_a_real_crash_in_the_storm_gets_the_jvms_own_log(java, tmp_path):
    flags = [agent_flag(java, all_events(java), STRESS_AGENT), storm_flag(java)]
    process = neighbour.start(java, "crash", 0.1, flags, prefix=["prlimit", "--core=0"])
    process.finish(status=-signal.SIGABRT, stdout=".*", crash=True)
    log = (tmp_path / f"hs_err_pid{process.pid}.log").read_text(errors="replace")
    assert "Java_Neighbour_crash" in log.partition("Problematic frame:")[2][:200]


@pytest.mark.parametrize("repeat", REPEATS)
def test_a_program_that_replaces_the_jvm_gets_no_signal(java, repeat):
    flags = [agent_flag(java, "dir=windows,interval=100us,wall=200us,alloc=16k,lock=0")]
    neighbour.start(java, "exec", 0.1, flags).finish(stdout="ready\nreplaced\n")

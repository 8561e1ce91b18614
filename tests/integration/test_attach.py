"""`sampler record`, `ps`, `status` and `stop`, on the user's own JVMs."""

import json
import os
import pty
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from attaching import (
    JVM_NOTICE,
    assert_shows_the_worker,
    finish_recording,
    finish_unharmed,
    load_with_jcmd,
    recording,
    sessions,
    start_resident,
)
from harness import HOTSPOT, OPENJ9, SAMPLER, Profile, every_jvm, one_jvm, wait_until


def agent_threads(pid):
    names = subprocess.run(f"cat /proc/{pid}/task/*/comm", shell=True, capture_output=True).stdout
    return set(re.findall("^sampler.*", names.decode(), re.M))


@every_jvm(kinds=(HOTSPOT, OPENJ9))
def test_record_works_repeatedly_on_code_that_was_there_before(java, sampler, tmp_path):
    process = start_resident(java)
    for name in ("first.collapsed.gz", "second.txt"):
        with recording(process.pid, tmp_path / name) as client:
            assert f"{name}: " in finish_recording(client, signal.SIGINT)
        assert_shows_the_worker(tmp_path / name)
    assert sessions(process.pid) == []
    process.finish(stdout="ready\n", stderr=None if java.jvm.kind == OPENJ9 else JVM_NOTICE)


def test_record_keeps_to_its_duration_and_leaves_nothing(java, sampler, tmp_path):
    process = start_resident(java)
    sampler("record", process.pid, "-d", "0.5s", "-e", "cpu,wall", "-t", "-o", "app.collapsed.gz")
    assert Profile.read(tmp_path / "app.wall.collapsed.gz").count("Resident.main") > 0
    assert Profile.read(tmp_path / "app.collapsed.gz").metadata["event"] == "cpu"
    descriptors = Path(f"/proc/{process.pid}/fd")
    after_first = len(list(descriptors.iterdir()))
    for _ in range(5):
        sampler("record", process.pid, "-d", "10ms", "-o", "-")
    wait_until(lambda: agent_threads(process.pid) <= {"sampler drain"}, "the threads to end")
    wait_until(lambda: len(list(descriptors.iterdir())) <= after_first, "descriptors to close")
    assert not Path(f"/tmp/.attach_pid{process.pid}").exists()
    finish_unharmed(process)


def test_commands_that_come_at_once_cause_no_thread_dump(java, tmp_path):
    process = start_resident(java)
    words = [SAMPLER, "record", str(process.pid), "-d", "0.2", "-o"]
    clients = [subprocess.Popen([*words, tmp_path / f"{i}.txt"]) for i in range(4)]
    assert [client.wait(120) for client in clients] == [0] * 4
    finish_unharmed(process)


def test_record_waits_for_a_jvm_that_is_starting(java, sampler):
    process = java.start("Resident")
    sampler("record", process.pid, "-d", "0.1", "-o", "app.txt")
    finish_unharmed(process)


def test_a_client_that_dies_leaves_no_session_and_no_folder(java, tmp_path):
    process = start_resident(java)
    with recording(process.pid, tmp_path / "lost.txt"):
        folder = Path(sessions(process.pid)[0]["output"])
        assert folder.stat().st_mode & 0o777 == 0o700
    wait_until(lambda: not folder.exists(), "the folder to go")
    assert sessions(process.pid) == []
    finish_unharmed(process)


def test_ctrl_c_gets_what_there_is_from_a_frozen_jvm(java, sampler, tmp_path):
    process = start_resident(java)
    with recording(process.pid, tmp_path / "app.txt") as client:
        folder = Path(sessions(process.pid)[0]["output"])
        wait_until(lambda: "Resident.work" in sampler("merge", folder, status=None).stdout)
        process.send_signal(signal.SIGSTOP)
        time.sleep(1)  # The command is then waiting for the answer to its next question.
        finish_recording(client, signal.SIGINT)
    assert_shows_the_worker(tmp_path / "app.txt")
    process.send_signal(signal.SIGCONT)
    wait_until(lambda: not folder.exists(), "the folder to go")
    finish_unharmed(process)


@pytest.mark.parametrize("end", ["exit", "kill", "stop"])
def test_a_recording_outlives_its_session(java, sampler, tmp_path, end):
    process = start_resident(java)
    with recording(process.pid, tmp_path / "app.txt") as client:
        folder = Path(sessions(process.pid)[0]["output"])
        if end == "exit":
            finish_unharmed(process)
        elif end == "stop":
            sampler("stop", process.pid)
        else:
            wait_until(lambda: "Resident.work" in sampler("merge", folder, status=None).stdout)
            process.kill()
        finish_recording(client)
    assert_shows_the_worker(tmp_path / "app.txt")
    assert not folder.exists()


@pytest.mark.parametrize(
    "option, flags", [("nocontrol", []), ("", ["-XX:+DisableAttachMechanism"])], ids=str
)
def test_record_joins_an_agent_from_another_copy(java, sampler, tmp_path, option, flags):
    copy = Path(shutil.copy(java.jvm.agent, tmp_path / "renamed.so"))
    process = start_resident(java, [*flags, f"-agentpath:{copy}=dir=windows,loop=1d,{option}"])
    copy.unlink()
    with recording(process.pid, tmp_path / "app.txt") as client:
        assert len(sessions(process.pid)) == 2
        finish_recording(client, signal.SIGTERM)
    assert_shows_the_worker(tmp_path / "app.txt")
    assert [each["session"] for each in sessions(process.pid)] == [1]
    assert str(java.jvm.agent) not in Path(f"/proc/{process.pid}/maps").read_text()
    finish_unharmed(process)
    assert Profile.read(*tmp_path.glob("windows/*.gz")).total > 0


def test_an_agent_on_standby_profiles_only_when_asked(java, tmp_path):
    process = start_resident(java, ["-XX:+DisableAttachMechanism"], agent="standby")
    assert sessions(process.pid) == []
    with recording(process.pid, tmp_path / "app.txt") as client:
        finish_recording(client, signal.SIGINT)
    assert_shows_the_worker(tmp_path / "app.txt")
    process.finish(stdout="ready\n")
    assert [path.name for path in tmp_path.iterdir()] == ["app.txt"]


def test_status_in_each_format_and_stop(java, sampler, tmp_path):
    process = start_resident(java, options='interval=1ms,service=a"b\\c')
    wait_until(lambda: sessions(process.pid)[0]["samples"] > 30, "samples")
    assert 'service=a"b\\c' in sessions(process.pid)[0]["options"]
    assert re.search(r"Samples +[1-9]", sampler("status", process.pid).stdout)
    metrics = sampler("status", process.pid, "--prometheus").stdout
    assert re.search(
        rf'^sampler_samples_total{{pid="{process.pid}",session="1"}} [1-9]', metrics, re.M
    )
    for line in metrics.splitlines():
        assert re.fullmatch(r'# (HELP|TYPE) \w+ .+|\w+\{\w+="[^"]*"(,\w+="[^"]*")*\} [\d.]+', line)

    assert "no session 7" in sampler("stop", process.pid, "--session", 7, status=1).stderr
    sampler("stop", process.pid)
    assert Profile.read(process.profile_path).total > 0
    assert "not being profiled" in sampler("status", process.pid).stdout
    finish_unharmed(process)


@every_jvm()
def test_ps_status_and_stop_do_not_touch_a_jvm_without_the_agent(java, sampler):
    process = start_resident(java, ["-XX:-UsePerfData"] if java.jvm.version == 17 else [])
    (row,) = [
        row for row in json.loads(sampler("ps", "--json").stdout) if row["pid"] == process.pid
    ]
    assert (row["vm"], row["program"], row["agent"]) == ("HotSpot", "Resident", False)
    assert re.match(rf"(1\.)?{java.jvm.version}\b", row["version"])
    assert re.search(rf"^ *{process.pid} .* HotSpot .* Resident$", sampler("ps").stdout, re.M)
    assert json.loads(sampler("status", process.pid, "--json").stdout)["loaded"] is False
    sampler("stop", process.pid)
    assert not Path(f"/tmp/.java_pid{process.pid}").exists()
    process.finish(stdout="ready\n")


DISABLE = "-XX:+DisableAttachMechanism"


@pytest.mark.parametrize(
    "flags, variable",
    [
        ([DISABLE], ""),
        (["-XX:-UsePerfData", DISABLE, "-Xrs"], ""),
        (["-XX:-UsePerfData", "-XX:VMOptionsFile=options"], ""),
        (["-XX:+PerfDisableSharedMem"], DISABLE),
    ],
    ids=["flag", "with -Xrs", "file", "variable"],
)
def test_a_jvm_with_attach_disabled_is_not_signalled(java, sampler, tmp_path, flags, variable):
    (tmp_path / "options").write_text(f"{DISABLE}\n")
    process = start_resident(java, flags, env={"JAVA_TOOL_OPTIONS": variable} if variable else {})
    assert DISABLE in sampler("record", process.pid, "-d", 1, status=1).stderr
    process.finish(stdout="ready\n", stderr="(Picked up .*)?")


def test_a_jvm_with_xrs_is_reached_only_through_its_socket(java, sampler):
    process = start_resident(java, ["-Xrs"])
    sampler("record", process.pid, "-d", "0.1", "-o", "app.txt")
    wait_until(Path(f"/tmp/.java_pid{process.pid}").exists)
    os.unlink(f"/tmp/.java_pid{process.pid}")
    assert "-Xrs" in sampler("record", process.pid, "-d", 1, status=1).stderr
    finish_unharmed(process)


@one_jvm(since=21)
def test_a_jvm_that_refuses_agents_says_why(java, sampler):
    process = start_resident(java, ["-XX:-EnableDynamicAgentLoading"])
    assert "EnableDynamicAgentLoading" in sampler("record", process.pid, status=1).stderr
    finish_unharmed(process)


@pytest.mark.parametrize("maps_libjvm", [False, True])
def test_other_processes_are_not_signalled(jvm, sampler, maps_libjvm):
    script = (
        "import ctypes, signal, sys\n"
        "[ctypes.CDLL(path) for path in sys.argv[1:]]\n"
        "signal.signal(signal.SIGQUIT, lambda *_: sys.exit(3))\n"
        "print(flush=True), sys.stdin.read()"
    )
    libraries = list(jvm.home.glob("**/server/libjvm.so"))[:maps_libjvm]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, *libraries], **pipes) as other:
        other.stdout.readline()
        message = sampler("record", other.pid, "-d", 1, status=1).stderr
    assert ("was not sent" if maps_libjvm else "not a JVM") in message
    assert other.returncode == 0
    assert "no process" in sampler("status", other.pid, status=1).stderr


def test_mistakes_are_named_before_anything_is_recorded(java, sampler):
    process = start_resident(java)
    for words, status, text in [
        (["-d", "soon"], 2, "soon"),
        (["-e", "branches"], 2, "branches"),
        (["-o", "app.svg"], 2, ".html"),
        (["-o", "missing/app.txt"], 1, "missing"),
        (["-O", "ann,file=a.txt"], 2, "-o"),
        (["-O", "intervall=1ms"], 2, "'interval'"),
    ]:
        assert text in sampler("record", process.pid, *words, status=status).stderr
    assert "'java'" in sampler("record", "java", status=2).stderr
    process.send_signal(signal.SIGSTOP)
    wait_until(lambda: "stopped" in Path(f"/proc/{process.pid}/status").read_text())
    assert "stopped" in sampler("record", process.pid, status=1).stderr
    process.send_signal(signal.SIGCONT)
    finish_unharmed(process)


def test_a_terminal_shows_progress(java, tmp_path):
    process = start_resident(java)
    screen, terminal = pty.openpty()
    with open(screen, "rb", buffering=0) as shown, open(terminal, "wb") as stderr:
        words = [SAMPLER, "record", str(process.pid), "-d", "1h", "-o", tmp_path / "app.txt"]
        with subprocess.Popen(words, stderr=stderr) as client:
            line = shown.read(200)
            client.send_signal(signal.SIGINT)
    assert re.search(rb"Recording JVM \d+: .* of 1 h, .* samples", line)
    assert client.returncode == 0


@one_jvm(since=9)
def test_jcmd_starts_reports_and_stops(java, tmp_path):
    process = start_resident(java)
    load_with_jcmd(java, process, "file=app.txt,interval=1ms")
    wait_until(lambda: sessions(process.pid)[0]["samples"] > 30, "samples")
    load_with_jcmd(java, process, "status")
    load_with_jcmd(java, process, "stop")
    assert Profile.read(tmp_path / "app.txt").count("Resident.work") > 0
    process.finish(stderr=JVM_NOTICE + r"\[sampler\] session 1 profiles cpu into [^\n]*\n")

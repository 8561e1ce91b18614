"""Attaching where the kernel is gVisor, and to a JVM that has another folder for /tmp."""

import json
import os
import shlex
import shutil
import subprocess

import pytest

from attaching import (
    assert_shows_the_worker,
    finish_unharmed,
    public_folder,
    start_resident,
)
from harness import SAMPLER, one_jvm

WITH_AND_WITHOUT_COUNTERS = pytest.mark.parametrize("counters", ["+UsePerfData", "-UsePerfData"])


@pytest.fixture
def gvisor(tmp_path):
    """Runs a script in a sandbox without a network, which keeps its changes to files to itself."""
    if os.geteuid() != 0 or not shutil.which("runsc") or "SAMPLER_TEST_SLOW" not in os.environ:
        pytest.skip("needs root, runsc and SAMPLER_TEST_SLOW=1")
    words = ["runsc", "--root", tmp_path / "runsc", "--network=none", "--ignore-cgroups", "do"]
    if subprocess.run([*words, "true"], capture_output=True).returncode != 0:
        pytest.skip("gVisor cannot run on this machine")

    def run(script):
        command = [*words, "sh", "-ec", script]
        result = subprocess.run(command, capture_output=True, text=True, timeout=300)
        assert result.returncode == 0, f"{result.stdout}{result.stderr}"
        return result.stdout

    return run


def with_resident(java, script, agent=None):
    """`script` finds the JVM in $jvm, which then must have printed nothing more."""
    command = shlex.join(java.command("Resident", flags=["-Xint"], agent=agent))
    return f"""
        cd $(mktemp -d)
        sleep 300 | {command} >output 2>&1 & jvm=$!
        until grep -q ready output; do kill -0 $jvm; sleep 0.2; done
        {script}
        test "$(cat output)" = ready"""


def test_under_gvisor_record_attaches(java, gvisor):
    script = f"{SAMPLER} record $jvm -d 1 -o app.txt; cat app.txt"
    assert "Resident.serve;Resident.work" in gvisor(with_resident(java, script))


def test_under_gvisor_the_agent_has_no_socket_that_anybody_could_call(java, gvisor):
    script = f"""
        if grep sampler/ /proc/net/unix; then exit 1; fi
        {SAMPLER} status $jvm --json"""
    status = json.loads(gvisor(with_resident(java, script, agent="standby")))
    assert "control" in status["notices"]


def assert_records(java, sampler, tmp_path, *flags):
    process = start_resident(java, flags)
    sampler("record", process.pid, "-d", "0.5s", "-i", "1ms", "-o", "app.txt")
    assert_shows_the_worker(tmp_path / "app.txt")
    finish_unharmed(process)


@one_jvm(since=28)
@WITH_AND_WITHOUT_COUNTERS
def test_the_jvms_own_temporary_folder_is_used(java, sampler, tmp_path, counters):
    with public_folder() as folder:
        assert_records(java, sampler, tmp_path, f"-XX:AltTempDir={folder}", f"-XX:{counters}")


@one_jvm(since=28)
def test_a_temporary_folder_too_long_for_a_socket_is_named_as_the_cause(java, sampler, tmp_path):
    folder = tmp_path / ("long" * 25)
    folder.mkdir()
    process = start_resident(java, [f"-XX:AltTempDir={folder}"])
    assert "AltTempDir is too long" in sampler("record", process.pid, "-d", "1", status=1).stderr
    finish_unharmed(process)


@one_jvm(until=27)
@WITH_AND_WITHOUT_COUNTERS
def test_a_temporary_folder_that_the_jvm_ignores_is_ignored(java, sampler, tmp_path, counters):
    flags = ["-XX:+IgnoreUnrecognizedVMOptions", f"-XX:AltTempDir={tmp_path}", f"-XX:{counters}"]
    assert_records(java, sampler, tmp_path, *flags)

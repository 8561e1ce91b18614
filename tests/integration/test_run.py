"""`sampler run`."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from attaching import sessions
from harness import SAMPLER, Profile, every_jvm, wait_until


def test_run_profiles_java_and_leaves_its_output_alone(java, sampler, tmp_path):
    (tmp_path / "scratch").mkdir()
    environment = {**os.environ, "TMPDIR": str(tmp_path / "scratch")}
    result = sampler("run", "-i", "1ms", "--", *java.command("Split", 0.3), env=environment)
    (path,) = tmp_path.glob("sampler-*.collapsed.gz")
    assert result.stdout.startswith("sixty=")
    assert (
        result.stderr.startswith(f"sampler: wrote {path.name}") and result.stderr.count("\n") == 1
    )
    assert Profile.read(path).count("Split.main;Split.sixty") > 50
    samples = path.name.replace(".collapsed.gz", ".samples")
    assert samples in result.stderr
    assert Profile.parse(sampler("merge", samples).stdout).stacks == Profile.read(path).stacks
    assert list((tmp_path / "scratch").iterdir()) == []


@every_jvm(until=17)
def test_a_scripts_jvms_are_summed_from_a_path_with_spaces(java, tmp_path):
    home = tmp_path / "it's here"
    home.mkdir()
    for path in (SAMPLER, java.jvm.agent):
        shutil.copy(path, home)
    commands = [shlex.join(java.command(*words)) for words in (("Split", 0.2), ("Deep", 5, 0.2))]
    words = [home / "sampler", "run", "-o", "a,b%.txt", "sh", "-c", ";".join([*commands, "exit 7"])]
    assert subprocess.run(words, cwd=tmp_path, capture_output=True).returncode == 7
    profile = Profile.read(tmp_path / "a,b%.txt")
    assert profile.count("Split.main") > 0 and profile.count("Deep.main") > 0


def test_several_jvms_samples_and_durations_add_up(java, sampler, tmp_path):
    script = ";".join(shlex.join(java.command("Split", seconds)) for seconds in (0.8, 0.1))
    assert "in 2 JVMs" in sampler("run", "-o", "a.collapsed.gz", "sh", "-c", script).stderr
    profile = Profile.read(tmp_path / "a.collapsed.gz")
    metadata = profile.metadata
    assert metadata["merged"] == "2"
    assert profile.total * 0.4 < int(metadata["samples"]) < profile.total * 1.2
    assert nanoseconds_covered(metadata) > 0.9e9


def test_a_file_of_samples_joins_a_jvm_that_ends_and_one_that_is_killed(java, sampler, tmp_path):
    ended, killed = shlex.join(java.command("Split", 0.2)), shlex.join(java.command("Resident"))
    folder = "dir=${JAVA_TOOL_OPTIONS#*dir=}; dir=${dir%%,*}"
    merge = shlex.join([str(SAMPLER), "merge"])
    wait = f'until {merge} "$dir" | grep -q Resident.work; do sleep 0.2; done'
    script = f"{folder}; {ended}; mkfifo input; {killed} <>input & {wait}; kill -9 $!; wait"
    result = sampler("run", "-e", "cpu,wall", "-o", "a.samples", "sh", "-c", script)
    assert "in 2 JVMs" in result.stderr and "did not finish" in result.stderr
    for event in ("cpu", "wall"):
        lines = sampler("samples", "a.samples", "-e", event, "--json").stdout.splitlines()
        samples = list(map(json.loads, lines))
        assert len({sample["time_us"] for sample in samples}) > 2
        assert any("Split.main" in sample["stack"] for sample in samples)
        assert any(
            "Resident.serve" in each["stack"] and "worker" in each["thread"] for each in samples
        )


def test_a_file_of_samples_without_times_says_so(java, sampler):
    result = sampler("run", "-O", "times=false", "-o", "a.samples", *java.command("Split", 0.1))
    assert "no times" in result.stderr
    assert "Split.main" in sampler("merge", "a.samples").stdout


def test_the_agents_notices_are_in_the_summary_once(java, sampler):
    command = java.command("Hello", flags=["-Xcheck:jni"])
    summary = sampler("run", "-e", "cpu,wall", "-o", "a.txt", *command).stderr
    assert len(re.findall("^sampler: note: .*-Xcheck:jni", summary, re.M)) == 1


def test_a_profile_that_cannot_be_written_at_the_end_is_kept(java, sampler, tmp_path):
    (tmp_path / "gone").mkdir()
    words = ["-o", "gone/a.txt", "sh", "-c", 'rmdir gone; "$@"', "sh", *java.command("Split", 0.1)]
    kept = Path(re.search(r"wrote (\S+\.txt):", sampler("run", *words, status=1).stderr)[1])
    profile = Profile.read(kept)
    kept.unlink()
    assert profile.count("Split.main") > 0


def nanoseconds_covered(metadata):
    return int(metadata.get("duration") or int(metadata["end"]) - int(metadata["start"]))


@pytest.mark.parametrize("inherited", ["environment", "arguments too"])
def test_the_jvms_that_java_starts_are_profiled_once(java, sampler, tmp_path, inherited):
    fork = java.command("Split", 0.3)
    result = sampler("run", "-o", "a.collapsed.gz", *java.command("Forking", inherited, *fork))
    assert result.stderr.count("Picked up") == 1 and "missed" not in result.stderr
    profile = Profile.read(tmp_path / "a.collapsed.gz")
    assert profile.metadata["merged"] == "2"
    assert 0 < profile.count("Split.main") < 45


def test_a_jvm_that_gets_no_agent_is_said_to_be_missed(java, sampler, tmp_path):
    fork = java.command("Split", 1.5)
    result = sampler("run", "-o", "a.txt", *java.command("Forking", "nothing", *fork))
    assert re.search(r"missed at least 1 JVM .*\(Split 1.5\)", result.stderr)
    assert Profile.read(tmp_path / "a.txt").count("Split.main") == 0


def test_no_forks_leaves_the_environment_alone(java, sampler):
    command = java.command("Forking", "environment", "env")
    assert "JAVA_TOOL_OPTIONS" not in sampler("run", "--no-forks", *command).stdout


def test_sigterm_reaches_the_program_and_the_profile_is_written(java, tmp_path):
    words = [SAMPLER, "run", "-i", "1ms", "-o", tmp_path / "app.txt", *java.command("Resident")]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
        assert run.stdout.readline() == b"ready\n"
        run.send_signal(signal.SIGTERM)
        assert run.wait(120) == 128 + signal.SIGTERM
    assert Profile.read(tmp_path / "app.txt").total > 0


def test_a_daemon_that_outlives_the_command_stops_profiling(java, tmp_path):
    daemon = shlex.join(java.command("Resident"))
    wait = "until grep -qs ready out; do sleep 0.1; done; sleep 1"
    script = f"exec 3<&0; {daemon} <&3 >out & {wait}; echo $!"
    words = [SAMPLER, "run", "-o", "app.txt", "sh", "-c", script]
    with subprocess.Popen(
        words, cwd=tmp_path, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as run:
        pid = int(run.stdout.readline())
        assert run.wait(120) == 0
        wait_until(lambda: sessions(pid) == [], "the session to end")
    assert Profile.read(tmp_path / "app.txt").total > 0


@pytest.mark.parametrize(
    "words, status, text",
    [
        ([], 2, "expected a command"),
        (["./missing"], 127, "cannot run ./missing"),
        (["true"], 1, "nothing was recorded"),
        (["-e", "branches", "true"], 2, "branches"),
        (["-e", "cpu,", "true"], 2, "not an event's name"),
        (["-O", "intervall=1ms", "true"], 2, "'interval'"),
        (["-o", "missing/app.txt", "true"], 1, "missing"),
    ],
)
def test_failures_are_explained(sampler, words, status, text):
    assert text in sampler("run", *words, status=status).stderr

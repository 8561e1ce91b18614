"""The agent's options on a real JVM: mistakes, the log, and the spelling of frames."""

import os
import re
import subprocess

import pytest

from harness import Profile, every_jvm

MISTAKES = {
    "intervall=1ms": "'intervall'.*'interval'",
    "interval=abc": "'interval=abc'.*10ms",
    "cstack=dwraf": "'cstack=dwraf'.*mixed",
    "file=missing/app.collapsed": "missing",
    "file=app.svg": r"app\.svg.*\.html",
    "log=missing/log": "'log=missing/log'",
}


@pytest.mark.parametrize("option", MISTAKES)
def test_a_mistake_gets_one_line_and_the_application_runs(java, tmp_path, option):
    result = java.run(
        "Hello", agent=option, stdout="hello\n", stderr=r"\[sampler\] error: [^\n]*\n"
    )
    assert re.search(MISTAKES[option], result.stderr)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("options", ["strict,wrong", "wrong,strict", "file=missing/a.txt,strict"])
def test_strict_keeps_the_jvm_from_starting(java, options):
    result = java.run("Hello", agent=options, status=1, stdout=".*", stderr=r"\[sampler\] error.*")
    assert "hello" not in result.stdout


def test_help_and_version_go_to_standard_output(java):
    java.run("Hello", agent="version", stdout=r"sampler \d+\.\d+\.\d+\nhello\n")
    java.run("Hello", agent="help", stdout=r"Usage: .*jstackdepth=N.*hello\n")


def test_the_log_goes_to_its_file_or_nowhere(java, tmp_path):
    java.run("Hello", agent="log=agent.log,file=missing/a.txt")
    assert re.fullmatch(r"\[sampler\] error: .*missing.*\n", (tmp_path / "agent.log").read_text())
    java.run("Hello", agent="wrong,loglevel=none")


def test_a_full_standard_error_does_not_hang_the_application(java):
    reader, writer = os.pipe()
    with open(reader), open(writer, "wb", buffering=0) as pipe:
        os.set_blocking(writer, False)
        while pipe.write(b"x" * 4096):
            pass
        os.set_blocking(writer, True)
        command = java.command("Hello", agent="wrong")
        result = subprocess.run(command, stdout=subprocess.PIPE, stderr=pipe, timeout=120)
    assert (result.returncode, result.stdout) == (0, b"hello\n")


def test_an_async_profiler_command_line_works(java, tmp_path):
    java.run(
        "Split", 0.3, agent="start,event=itimer,interval=1000000,quiet,norm,collapsed,file=out"
    )
    Profile.read(tmp_path / "out").assert_share("Split.main", 0.2)


@every_jvm()
def test_generated_and_awkward_names_are_the_same_on_every_jvm(java):
    profile = java.profile("Names", 0.3, options="interval=1ms", stderr=None).having("Names.sp*")
    assert profile.total > 0
    frames = {frame for frame in profile.frames if re.search("Names|Proxy|Lambda", frame)}
    assert {"Names$$Lambda.invoke", "Names.sp\u00efn\U0001d4b3"} <= frames
    assert any(frame.endswith("$Proxy.run") for frame in frames)
    assert not [frame for frame in frames if re.search(r"0x|(Proxy|proxy|Lambda.)\d", frame)]


def test_naming_options_combine(java):
    options = "interval=1ms,threads,dot,sig,lines,ann,nohidden,include=*.sp?n?"
    profile = java.profile("Names", 0.3, options=options)
    assert profile.total > 0
    for stack in profile.stacks:
        assert re.fullmatch(r"\[odd\|name_ 7 tid=\d+\]", stack[0])
        assert re.fullmatch(r"java\.lang\.Thread\.run\(\)V:\d+_\[[01ji]\]", stack[1])
    assert not [frame for frame in profile.frames if "$$Lambda" in frame]


def test_raw_keeps_counters_and_exclude_drops_stacks(java):
    profile = java.profile("Names", 0.3, options="interval=1ms,raw,simple,exclude=*Compile*")
    assert any(re.fullmatch(r"\$Proxy\d+\.run", frame) for frame in profile.frames)
    assert not [frame for frame in profile.frames if "Compile" in frame]

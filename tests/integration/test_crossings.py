"""Every event through every way in. A new event adds a line to EVENTS, and its cause to
EveryEvent.java, which prints the amount that the profile must show."""

import re
import signal
import subprocess
from dataclasses import dataclass

import pytest

from attaching import JVM_NOTICE, finish_recording, load_with_jcmd, sessions
from harness import BUILD, SAMPLER, Profile, every_jvm, one_jvm, otlp

JAR = BUILD / "sampler.jar"
pytestmark = pytest.mark.skipif(not JAR.exists(), reason="sampler.jar was not built")


@dataclass(frozen=True)
class Event:
    name: str
    option: str  # turns it on in the agent, at a rate that suits a short run
    stacks: str  # where its amount belongs
    since: int = 8


EVENTS = [
    Event("cpu", "interval=2ms", "EveryEvent.compute;Burn.millis"),
    Event("wall", "wall=5ms", "EveryEvent.nap;java/lang/Thread.sleep"),
    Event("alloc", "alloc=32k", "EveryEvent.allocate;byte[]$", since=11),
    Event("live", "live,alloc=32k", "EveryEvent.keep;long[]$", since=11),
    Event("nativemem", "nativemem=32k", "EveryEvent.allocateNative"),
    Event("nativelive", "nativemem=32k", "EveryEvent.keepNative"),
    Event("lock", "lock", "EveryEvent.contend;EveryEvent$"),
]


def events_of(java):
    return [event for event in EVENTS if event.since <= java.jvm.version]


def agent_options(java):
    return ",".join([*(event.option for event in events_of(java)), "file=app.%e.collapsed.gz"])


def command_options(events, output="app.collapsed.gz"):
    words = [word for event in events for word in ("-e", event.name, "-O", event.option)]
    return [*words, "-o", output]


def start(java, **arguments):
    process = java.start("EveryEvent", classpath=[JAR], **arguments)
    process.wait_for_output("ready")
    return process


def play_round(process, line=""):
    number = process.stdout.count("finished round") + 1
    process.send_line(line)
    process.wait_for_output(f"finished round {number}")


def record_round(process, events, output="app.collapsed.gz", line=""):
    earlier = len(sessions(process.pid))
    words = [SAMPLER, "record", str(process.pid), *command_options(events, output)]
    with subprocess.Popen(words, cwd=process.folder, stderr=subprocess.PIPE, text=True) as client:
        try:
            first_line = client.stderr.readline()
            assert "recording JVM" in first_line
            assert len(sessions(process.pid)) == earlier + 1
            play_round(process, line)
            finish_recording(client, signal.SIGINT)
        finally:
            client.kill()


def assert_recorded(folder, output, events):
    """Takes the profiles away, for the next round."""
    amounts = {name: int(amount) for name, amount in re.findall(r"(\S+)=(\d+)", output)}
    profiles = {}
    for path in folder.glob("app.*gz"):
        profile = Profile.read(path)
        profiles[profile.metadata["event"]] = profile
        path.unlink()
    for event in events:
        profile = profiles[event.name]
        weight = int(profile.metadata["interval"]) if profile.metadata["unit"] == "intervals" else 1
        amount = profile.count(event.stacks) * weight
        assert amount == pytest.approx(amounts[event.name], rel=0.5), f"{event.name}\n{profile}"


def test_agentpath(java, tmp_path):
    process = start(java, agent=agent_options(java))
    play_round(process)
    assert_recorded(tmp_path, process.finish().stdout, events_of(java))


def test_run(java, sampler, tmp_path):
    command = java.command("EveryEvent", classpath=[JAR])
    result = sampler("run", *command_options(events_of(java)), "--", *command, input="\n")
    assert_recorded(tmp_path, result.stdout, events_of(java))


def test_run_into_one_file_of_samples(java, sampler, tmp_path):
    words = command_options(events_of(java), "app.samples")
    result = sampler("run", *words, *java.command("EveryEvent", classpath=[JAR]), input="\n")
    assert [path.name for path in tmp_path.iterdir()] == ["app.samples"]
    for event in events_of(java):
        sampler("merge", "app.samples", "-e", event.name, "-o", f"app.{event.name}.collapsed.gz")
    assert_recorded(tmp_path, result.stdout, events_of(java))


@every_jvm()
def test_record_on_a_jvm_without_the_agent(java, tmp_path):
    process = start(java)
    record_round(process, events_of(java))
    assert_recorded(tmp_path, process.finish(stderr=JVM_NOTICE).stdout, events_of(java))


def test_record_of_each_event_alone_beside_a_running_session(java, tmp_path):
    process = start(java, options="")
    for event in events_of(java):
        record_round(process, [event])
        assert_recorded(tmp_path, process.stdout, [event])
    process.finish()


@one_jvm(since=9)
def test_jcmd(java, tmp_path):
    process = start(java)
    load_with_jcmd(java, process, agent_options(java))
    play_round(process)
    load_with_jcmd(java, process, "stop")
    assert_recorded(tmp_path, process.stdout, events_of(java))
    process.finish(stderr=JVM_NOTICE)


def test_java_api(java, tmp_path):
    process = start(java, agent="standby")
    play_round(process, agent_options(java))
    assert_recorded(tmp_path, process.stdout, events_of(java))
    process.finish()


def amounts_in_jfr(jvm, path):
    """Of CPU time; test_jfr.py reads the other events."""
    command = [jvm.tool("jfr"), "-J-XX:TieredStopAtLevel=1", "print", "--stack-depth", "30"]
    text = subprocess.check_output([*command, "--events", "ExecutionSample", path], text=True)
    return {"cpu": 2_000_000 * text.count("EveryEvent.compute(")}


def amounts_in_otlp(jvm, path):
    methods = {event.name: event.stacks.split(";")[0] for event in EVENTS}
    amounts = dict.fromkeys(methods, 0)
    for profile in otlp.decode(path.read_bytes()):
        event = profile.attributes["sampler.event"]
        for sample in profile.samples:
            if methods.get(event) in sample.stack:
                amounts[event] += sample.value * (profile.period if event == "cpu" else 1)
    return amounts


@one_jvm(since=11)
@pytest.mark.parametrize("suffix, read", [("jfr", amounts_in_jfr), ("otlp", amounts_in_otlp)])
def test_formats_of_other_tools_by_jcmd_record_and_java_api(java, tmp_path, suffix, read):
    options = ",".join(event.option for event in EVENTS)
    process = start(java)
    load_with_jcmd(java, process, f"{options},file=jcmd.{suffix}")
    record_round(process, EVENTS, f"record.{suffix}", f"{options},file=api.{suffix}")
    output = process.finish(stderr=JVM_NOTICE).stdout
    expected = {name: int(amount) for name, amount in re.findall(r"(\S+)=(\d+)", output)}
    for way in ("jcmd", "record", "api"):
        for name, amount in read(java.jvm, tmp_path / f"{way}.{suffix}").items():
            assert amount == pytest.approx(expected[name], rel=0.5), (way, name)


@one_jvm(until=8)
def test_an_event_that_the_jvm_lacks_fails_the_command(java, sampler, tmp_path):
    process = start(java)
    for event in set(EVENTS) - set(events_of(java)):
        words = ["-e", "cpu", "-e", event.name]
        assert "JDK" in sampler("record", process.pid, "-d", "0.1", *words, status=1).stderr
        assert "JDK" in sampler("run", *words, *java.command("Hello"), status=1).stderr
    assert sessions(process.pid) == []
    process.finish()
    assert list(tmp_path.iterdir()) == []


def test_an_event_whose_files_are_missing_fails_the_command(java, sampler):
    lose = 'dir=${JAVA_TOOL_OPTIONS#*dir=}; cd "${dir%%,*}" && rm -f *.wall.* *.samples'
    script = f'"$@" && {lose}'
    words = ["-e", "cpu,wall", "-o", "app.txt", "sh", "-c", script, "sh", *java.command("Hello")]
    message = sampler("run", *words, status=1).stderr
    assert "wrote app.txt" in message and "wall was not recorded" in message

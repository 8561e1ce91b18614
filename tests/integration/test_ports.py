"""The general tier: on the host with backend=async, and on each CPU that .ci/cross has built.

`make ports` builds and runs them all. i386 runs natively, and the others under qemu.
"""

import json
import os
import subprocess

import pytest
from attaching import finish_unharmed, start_resident

from harness import Profile, one_jvm, wait_until
from harness.cross import GENERAL_TIER, command_for, cross_jvm, is_built
from harness.paths import BUILD, ROOT, SAMPLER
from harness.window_folders import samples_files, windows
from oracle import generator, judge
from oracle.run import run_program
from packages.packaged import output_of
from stress import scenarios

FAST = "interval=2ms"
STORED_FILES = [
    ROOT / "tests/integration/fixtures/version1.collapsed.gz",
    ROOT / "tests/integration/fixtures/version1.pb.gz",
    ROOT / "tests/unit/samples/example-v1.samples",
    ROOT / "tests/unit/samples/example-v2.journal",
]
EVENTS = {
    "cpu": "EveryEvent.compute;Burn.millis",
    "wall": "EveryEvent.nap;java/lang/Thread.sleep",
    "alloc": "EveryEvent.allocate;byte[]$",
    "live": "EveryEvent.keep;long[]$",
    "lock": "EveryEvent.contend;EveryEvent$",
}


def port(cpu, value):
    skip = pytest.mark.skipif(not is_built(cpu), reason=f"needs `.ci/cross {cpu}`")
    return pytest.param(value, id=cpu, marks=skip)


every_cpu = pytest.mark.parametrize("cpu", [port(cpu, cpu) for cpu in GENERAL_TIER])
every_port = pytest.mark.parametrize(
    "jvm", [port(cpu, cross_jvm(cpu)) for cpu in GENERAL_TIER if cpu != "sparc64"]
)
slow = pytest.mark.skipif("SAMPLER_TEST_SLOW" not in os.environ, reason="needs `make ports`")


def its_command(cpu, *args):
    return output_of(*command_for(cpu), *args)


def report(java, program, profile):
    """The figures in docs/platforms.md; pytest shows them with -rP."""
    share = profile.share("[incomplete:*]")
    print(f"{java.jvm.cpu} {program}: {share:.1%} of {profile.total} are incomplete")
    print(dict(profile.broken_walks()))
    return share


def assert_sandwich(java, options):
    flags = ["--enable-native-access=ALL-UNNAMED"] if java.jvm.version >= 22 else []
    profile = java.profile("Sandwich", java.library("sandwich.c"), 1, options=options, flags=flags)
    in_leaf = profile.having("c_leaf")
    assert in_leaf.total > 100, profile
    # Its C has no .eh_frame, so a gap stands for the leaf's native callers.
    native = "[incomplete:*]" if java.jvm.cpu == "armhf" else "Java_Sandwich_inner;c_vla"
    callers = "^Sandwich.main;Sandwich.outer;Sandwich.callback;Sandwich.inner"
    print(f"{in_leaf.share(callers):.1%} of {in_leaf.total} are on their Java callers")
    in_leaf.assert_share(f"{callers};{native};c_leaf$", 0.95)


def assert_reads_as_on_the_host(cpu, path):
    """Returns the CPU profile."""
    rows = output_of(SAMPLER, "samples", path, "--json")
    assert rows and its_command(cpu, "samples", path, "--json") == rows
    return Profile.parse(output_of(SAMPLER, "merge", "-e", "cpu", path))


@one_jvm()
def test_the_host_can_choose_the_async_back_end(java):
    assert_sandwich(java, f"{FAST},backend=async")


@slow
@every_cpu
def test_unit_tests_pass(cpu):
    print(output_of("ctest", "--test-dir", BUILD / cpu, "--output-on-failure", "--no-tests=error"))


@every_cpu
@pytest.mark.parametrize("path", STORED_FILES, ids=lambda path: path.name)
def test_stored_files_read_as_on_the_host(cpu, path):
    expected = output_of(SAMPLER, "merge", "-e", "cpu", path)
    assert expected and its_command(cpu, "merge", "-e", "cpu", path) == expected


@every_cpu
@pytest.mark.parametrize("kind", ["samples", "pb.gz", "collapsed.gz"])
def test_written_files_read_on_the_host(cpu, kind, tmp_path):
    original, copy = STORED_FILES[2], tmp_path / f"copy.{kind}"
    its_command(cpu, "merge", "-e", "cpu", original, "-o", copy)
    output_of(SAMPLER, "merge", "-e", "cpu", original, "-o", tmp_path / f"host.{kind}")
    expected = output_of(SAMPLER, "merge", tmp_path / f"host.{kind}")
    assert expected and output_of(SAMPLER, "merge", copy) == expected


@every_port
def test_split_has_its_shares_in_continuous_mode(java, tmp_path):
    folder = tmp_path / "windows"
    seconds = 6 if java.jvm.slowness == 1 else 10
    spent = java.run("Split", seconds, agent=f"dir={folder},loop=1s,{FAST}").figures
    assert len(samples_files(folder)) >= 3
    metadata = max(map(Profile.read, windows(folder)), key=lambda each: each.total).metadata
    assert metadata["backend"] == "async" and not metadata.get("bias")
    assert "notice.unguarded" not in metadata
    profile = assert_reads_as_on_the_host(java.jvm.cpu, folder)
    counts = {name: profile.count(f"^Split.main;Split.{name}") for name in spent}
    print({name: f"{count / sum(counts.values()):.1%}" for name, count in counts.items()})
    assert sum(counts.values()) * 2e6 == pytest.approx(sum(spent.values()), rel=0.2), profile
    for name, count in counts.items():
        share = spent[name] / sum(spent.values())
        assert count / sum(counts.values()) == pytest.approx(share, abs=0.05), counts


@every_port
def test_native_frames_lie_on_their_java_callers(java):
    assert_sandwich(java, FAST)


@every_port
def test_without_the_fault_guard_hotspots_walker_is_not_called(java):
    profile = java.profile("Stubs", 2, "no-cipher", options=FAST, flags=["-Xcheck:jni"])
    assert "-Xcheck:jni" in profile.metadata["notice.unguarded"]
    assert profile.count("^Stubs.main") > 100
    # That walker gives up in stubs, and a safepoint never does.
    assert profile.count("[incomplete:unknown_frame]") == 0


@slow
@every_port
def test_attach_and_a_killed_jvms_journal(java, tmp_path):
    folder, output = tmp_path / "windows", tmp_path / "attached.collapsed.gz"
    process = start_resident(java)
    its_command(java.jvm.cpu, "record", process.pid, "-d", "1s", "-i", "2ms", "-o", output)
    profile = Profile.read(output)
    assert profile.metadata["backend"] == "async"
    assert profile.count("Resident.serve;Resident.work") > 5, profile
    finish_unharmed(process)

    def journal_has_samples():
        command = [SAMPLER, "merge", folder]
        return "Resident.work" in subprocess.run(command, capture_output=True, text=True).stdout

    process = start_resident(java, agent=f"dir={folder},loop=24h,{FAST}")
    wait_until(journal_has_samples, "a checkpoint")
    process.kill()
    assert not samples_files(folder)
    assert assert_reads_as_on_the_host(java.jvm.cpu, folder).count("Resident.work") > 0


@slow
@every_port
def test_each_event_is_recorded_or_says_why_not(java, tmp_path):
    events = "wall=20ms,alloc=512k,live,lock,nativemem,page-faults"
    agent = f"dir=windows,log=agent.log,interval=10ms,{events}"
    process = java.start("EveryEvent", classpath=[BUILD / "sampler.jar"], agent=agent)
    process.send_line()
    amounts = process.finish().figures
    log = (tmp_path / "agent.log").read_text()
    print(log)

    def top(event):
        return json.loads(output_of(SAMPLER, "top", tmp_path / "windows", "--json", "-e", event))

    for event, stacks in EVENTS.items():
        output_of(
            SAMPLER, "merge", tmp_path / "windows", "-e", event, "-o", tmp_path / "one.txt.gz"
        )
        profile = Profile.read(tmp_path / "one.txt.gz")
        weight = int(profile.metadata["interval"]) if profile.metadata["unit"] == "intervals" else 1
        assert profile.count(stacks) * weight == pytest.approx(amounts[event], rel=0.5), profile
    assert top("pause")["total"] > 0
    assert "nativemem needs x86-64 or AArch64" in log
    assert "page-faults cannot be counted, as" in log or top("page-faults")["total"] > 0


@slow
@every_port
def test_stubs_are_whole_or_marked(java):
    # Under qemu, a 32-bit JDK cannot list its crypto policy files.
    cipher = ["no-cipher"] if java.jvm.cpu == "armhf" else []
    main = java.profile("Stubs", 5, *cipher, options=f"{FAST},threads").having("^[main *")
    assert report(java, "Stubs", main) < 0.8
    main.without("[incomplete:*]").having("Stubs.*").assert_share("^[main *;Stubs.main", 0.95)


@slow
@every_port
def test_sampled_calls_are_in_the_graph(java):
    program = generator.generate(1)
    profile = run_program(java, program, 5, options=f"{FAST},lines").profile
    report(java, "CallGraph", profile)
    in_graph = profile.having("N*").without("*.<clinit>*")
    # Native frames between Java frames are left out.
    faults = [
        fault
        for fault in judge.false_stacks(program, in_graph)
        if not fault.startswith(judge.JNI_FUNCTION)
    ]
    print(f"{len(faults)} of {len(in_graph.stacks)} different stacks are false", *faults[:3])
    assert len(in_graph.stacks) > 50 and len(faults) < 0.05 * len(in_graph.stacks)


def obstacle(jvm, scenario):
    if jvm.version < scenario.since:
        return f"needs JDK {scenario.since}"
    if scenario.storm == scenarios.SCRAMBLE:
        return "false registers are for our own walker, and HotSpot's would trust them"
    if scenario.name == "children":
        return "the host cannot start this JDK's jspawnhelper; forked_children needs none"
    if scenario.name == "overflow" and jvm.cpu == "ppc64le":
        return "under qemu, this JVM crashes in it without any agent"
    return None


@slow
@every_port
@pytest.mark.parametrize("scenario", scenarios.ALL, ids=lambda scenario: scenario.name)
def test_stress(java, scenario):
    if reason := obstacle(java.jvm, scenario):
        pytest.skip(reason)
    print(scenarios.run(java, scenario, 1)[1], "walks")

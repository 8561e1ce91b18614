"""The general tier: on the host with backend=async, and on each CPU that .ci/cross has built.

`make ports` builds and runs them all. i386 runs natively, and the others under qemu.
"""

import os
import subprocess

import pytest
from attaching import finish_unharmed, start_resident

from harness import Profile, one_jvm
from harness.cross import GENERAL_TIER, command_for, cross_jvm
from harness.paths import ROOT, SAMPLER
from harness.window_folders import samples_files
from stress import scenarios

FAST = "interval=2ms"
STORED_FILES = [
    "tests/integration/fixtures/version1.collapsed.gz",
    "tests/integration/fixtures/version1.pb.gz",
    "tests/unit/samples/example-v1.samples",
    "tests/unit/samples/example-v2.journal",
]
STRESS = ("everyday", "unloading", "redefinition", "deoptimisation", "overflow", "threads")


def port(cpu):
    jvm = cross_jvm(cpu)
    skip = pytest.mark.skipif(jvm is None, reason=f"needs `.ci/cross {cpu}`")
    return pytest.param(jvm, id=cpu, marks=skip)


every_port = pytest.mark.parametrize("jvm", [port(cpu) for cpu in GENERAL_TIER])
slow = pytest.mark.skipif("SAMPLER_TEST_SLOW" not in os.environ, reason="needs `make ports`")


def output_of(*words):
    result = subprocess.run(list(map(str, words)), capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
    return result.stdout


def its_command(jvm, *args):
    return output_of(*command_for(jvm), *args)


def assert_split(java, options):
    result = java.run("Split", 3, options=options)
    profile, spent = result.profile, result.figures
    assert profile.metadata["backend"] == "async" and not profile.metadata.get("bias")
    counts = {name: profile.count(f"^Split.main;Split.{name}") for name in spent}
    assert sum(counts.values()) > 300, profile
    for name, count in counts.items():
        share = spent[name] / sum(spent.values())
        assert count / sum(counts.values()) == pytest.approx(share, abs=0.05), counts


def assert_sandwich(java, options):
    flags = ["--enable-native-access=ALL-UNNAMED"] if java.jvm.version >= 22 else []
    profile = java.profile("Sandwich", java.library("sandwich.c"), 1, options=options, flags=flags)
    in_leaf = profile.having("c_leaf")
    assert in_leaf.total > 100, profile
    # Arm's unwind tables are not read, so there a gap stands for the leaf's native callers.
    native = "[incomplete:*]" if java.jvm.cpu == "armhf" else "Java_Sandwich_inner;c_vla"
    callers = "^Sandwich.main;Sandwich.outer;Sandwich.callback;Sandwich.inner"
    in_leaf.assert_share(f"{callers};{native};c_leaf$", 0.95)


@one_jvm()
def test_the_host_can_choose_the_async_back_end(java):
    assert_sandwich(java, f"{FAST},backend=async")


@every_port
def test_split_has_its_shares(java):
    assert_split(java, FAST)


@every_port
def test_native_frames_lie_on_their_java_callers(java):
    assert_sandwich(java, FAST)


@every_port
@pytest.mark.parametrize("name", STORED_FILES)
def test_stored_files_read_as_on_the_host(jvm, name):
    expected = output_of(SAMPLER, "merge", "--event", "cpu", ROOT / name)
    assert expected and its_command(jvm, "merge", "--event", "cpu", ROOT / name) == expected


@every_port
def test_continuous_windows_open_on_the_host(java, tmp_path):
    folder = tmp_path / "windows"
    java.run("Split", 2.5, agent=f"dir={folder},loop=1s,{FAST}")
    assert len(samples_files(folder)) >= 2
    text = output_of(SAMPLER, "merge", folder)
    assert Profile.parse(text).count("Split.mix") > 250
    assert its_command(java.jvm, "merge", folder) == text
    for name in ("copy.samples", "copy.pb.gz", "copy.collapsed.gz"):
        its_command(java.jvm, "merge", folder, "-o", tmp_path / name)
        copy = Profile.parse(output_of(SAMPLER, "merge", tmp_path / name))
        assert copy.count("Split.mix") == Profile.parse(text).count("Split.mix")


@slow
@every_port
def test_record_attaches(java, tmp_path):
    process = start_resident(java)
    output = tmp_path / "attached.collapsed.gz"
    its_command(java.jvm, "record", process.pid, "-d", "2s", "-i", "2ms", "-o", output)
    profile = Profile.read(output)
    assert profile.metadata["backend"] == "async"
    assert profile.count("Resident.serve;Resident.work") > 10, profile
    finish_unharmed(process)


@slow
@every_port
@pytest.mark.parametrize("name", STRESS)
def test_stress(java, name):
    """With all events on, but without the storm, whose made-up registers are for our walker."""
    scenario = next(each for each in scenarios.ABOUT_THE_JVM if each.name == name)
    agent = scenarios.agent_flag(java, scenarios.all_events(java).replace("100us", "1ms"))
    process = scenarios.start(java, scenario, 1, [agent])
    process.finish(stdout=".*resting 2.*")
    assert Profile.parse(output_of(SAMPLER, "merge", java.folder / "windows")).total > 0

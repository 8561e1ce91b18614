"""Labels, and profiles that the application starts itself."""

import pytest

from harness import BUILD, Profile, every_jvm, oldest_and_newest_jvm

JAR = BUILD / "sampler.jar"
pytestmark = pytest.mark.skipif(not JAR.exists(), reason="sampler.jar was not built")


def labels_of(profile, selector):
    stacks = profile.having(selector).without("[incomplete:*]").stacks
    return {tuple(frame for frame in stack if "=" in frame and frame[0] == "[") for stack in stacks}


@every_jvm()
def test_labels_nest_and_are_bounded(java):
    result = java.run("Labelled", options="interval=1ms", classpath=[JAR])
    expected = {
        "nested": ("[endpoint=/cart]", "[user=7]"),
        "overridden": ("[user=7]", "[endpoint=/pay]"),
        "outer": ("[endpoint=/cart]",),
        "outOfTurn": ("[second=2]",),
        "awkward": ("[a|b=é😀_]", f"[long={'x' * 128}]"),
        "crowded;Burn.millis": tuple(f"[key{depth}=value]" for depth in range(100, 84, -1)),
        "bare": (),
    }
    for method, labels in expected.items():
        assert labels_of(result.profile, f"Labelled.{method}") == {labels}
    assert result.profile.count("^[endpoint=/cart];Labelled.main;Labelled.outer") > 0
    assert result.figures["available"] == 1
    notice = result.profile.metadata["notice.labels"]
    assert "1 were cut short, 84 left out as their thread had too many, and 0 left" in notice


def test_the_command_filters_by_label(java, sampler):
    path = java.run("Labelled", options="interval=1ms", classpath=[JAR]).profile_path
    profile = Profile.parse(sampler("merge", path, "--label", "endpoint=/pay").stdout)
    profile.assert_share("Labelled.overridden", 0.8)


@every_jvm(since=21)
def test_labels_follow_virtual_threads(java):
    profile = java.profile("LabelledVirtual", options="interval=1ms", classpath=[JAR])
    for colour in ("red", "blue"):
        working = profile.having(f"LabelledVirtual.{colour};...;Burn.rounds")
        working.assert_share(f"^[colour={colour}]", 0.95)
    assert labels_of(profile, "LabelledVirtual.plain") == {()}


@oldest_and_newest_jvm()
def test_start_dump_and_stop(java, tmp_path):
    result = java.run("SelfProfiling", agent="standby", classpath=[JAR])
    phases = ("before", "early", "late", "after")
    for name, expected in {
        "dumped": ["early"],
        "whole": ["early", "late"],
        "last": ["after"],
    }.items():
        profile = Profile.read(tmp_path / f"{name}.collapsed")
        assert [phase for phase in phases if profile.count(f"SelfProfiling.{phase}")] == expected
    wrong_option, wrong_file = result.stdout.splitlines()
    assert "IllegalArgumentException" in wrong_option and "intervall" in wrong_option
    assert "IllegalStateException" in wrong_file and "/dev/null" in wrong_file


def test_without_the_agent_the_calls_do_nothing(java, tmp_path):
    java.run("Labelled", classpath=[JAR], stdout="available=0\n")
    java.run("SelfProfiling", classpath=[JAR], stdout="")
    assert list(tmp_path.iterdir()) == []


@every_jvm(since=21)
def test_a_first_start_on_a_virtual_thread_uses_the_hotspot_walker(java, tmp_path):
    java.run("VirtualStart", agent="standby", classpath=[JAR], flags=["-Xcheck:jni"], stdout="")
    assert Profile.read(tmp_path / "virtual.collapsed.gz").metadata["backend"] == "hotspot"

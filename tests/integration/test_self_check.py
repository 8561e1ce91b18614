"""A HotSpot that the walker misunderstands is found out, however late the agent comes."""

import pytest

from attaching import finish_unharmed, start_resident
from harness import Profile, every_jvm

COMPILE_AT_ONCE = ["-Xcomp", "-XX:TieredStopAtLevel=1"]


def strange(java, layout):
    return f"-agentpath:{java.library('strange_layout.c')}={layout}"


@pytest.mark.parametrize(
    "layout, reason", [("wrong", "differs from JVMTI's"), ("compiled", "its compiled methods")]
)
def test_a_warm_jvm_is_checked_on_attach(java, sampler, tmp_path, layout, reason):
    process = start_resident(java, [*COMPILE_AT_ONCE, strange(java, layout)])
    sampler("record", process.pid, "-d", "0.5", "-o", "app.collapsed.gz")
    profile = Profile.read(tmp_path / "app.collapsed.gz")
    assert profile.metadata["backend"] == "portable"
    assert profile.count("Resident.serve;Resident.work") > 0
    assert reason in process.finish(stderr=None).stderr


def test_code_that_is_compiled_after_the_start_is_checked(java):
    flags = [strange(java, "compiled")]
    warning = r"\[sampler\] warning: .*does not lead out of its compiled methods.*\n"
    java.run("Stubs", 2.5, options="", flags=flags, stderr=warning)


@every_jvm(until=19)
def test_dead_methods_in_the_code_cache_are_no_evidence(java, sampler, tmp_path):
    """These JVMs leave them to a sweeper, which is switched off here."""
    only = ["-XX:CompileCommand=quiet", "-XX:CompileCommand=compileonly,Discards::brief"]
    process = java.start("Discards", flags=[*COMPILE_AT_ONCE, *only, "-XX:-MethodFlushing"])
    process.wait_for_output("ready")
    sampler("record", process.pid, "-d", "0.2", "-o", "app.collapsed.gz")
    assert Profile.read(tmp_path / "app.collapsed.gz").metadata["backend"] == "hotspot"
    finish_unharmed(process)

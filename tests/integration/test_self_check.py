"""A HotSpot that the walker misunderstands is found out, however late the agent comes."""

import pytest

from attaching import start_resident
from harness import Profile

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

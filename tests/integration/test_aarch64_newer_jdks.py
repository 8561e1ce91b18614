"""JDK 21 and later on AArch64, under qemu. CI does not run these: see docs/platforms.md."""

import pytest

from harness import Profile
from harness.aarch64_jdks import newer_aarch64_jvms
from oracle import generator, judge
from oracle.run import run_program
from test_aarch64 import EAGER_COMPILERS, assert_stubs_are_whole, assert_true_stacks
from test_oracle import SHOW_HIDDEN_FRAMES
from test_virtual_threads import ONE_CARRIER, is_a_stack_of_switchers, waiting_in

MISSING = pytest.param(None, id="none", marks=pytest.mark.skip(reason="needs .ci/aarch64-jdks"))
JVMS = [pytest.param(jvm, id=jvm.name) for jvm in newer_aarch64_jvms()]
pytestmark = pytest.mark.parametrize("jvm", JVMS or [MISSING])

# An emulated drain thread on a busy machine falls far behind while it reads libjvm's unwind tables.
LIGHT = "cstack=no,cpulimit=100%"
LIGHT_JVM = ["-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]


def test_stubs_keep_their_callers(java):
    assert_stubs_are_whole(java, 6, "1ms")


def test_every_sampled_call_is_in_the_graph(java):
    assert_true_stacks(java, 6, "1ms")


def test_calls_on_virtual_threads_are_in_the_graph(java):
    program = generator.generate(1)
    options = "event=wall,wall=5ms,cpulimit=100%,lines,ann"
    profile = run_program(
        java, program, 6, "virtual", options=options, flags=EAGER_COMPILERS
    ).profile
    in_graph = profile.having("N*.run:*")
    assert profile.metadata["backend"] == "hotspot"
    assert len(in_graph.stacks) > 50, profile
    # The graph leaves out the constructors that class initialisers call.
    assert not judge.false_stacks(program, profile.without("*.<clinit>*"))[:5]
    in_graph.assert_share("CallGraph.drive*", 0.97)


def test_frozen_frames_are_those_that_java_prints(java):
    flags = ["-XX:TieredStopAtLevel=1", *SHOW_HIDDEN_FRAMES]  # C2 would use up the time
    program, options = generator.generate(1), "interval=1ms,lines,ann"
    result = run_program(java, program, 8, "virtual", hold=True, options=options, flags=flags)
    assert len(result.profile.having("CallGraph.holdStill*").stacks) > 5, result.profile
    assert not judge.unlike_printed_traces(result.stdout, result.profile, "CallGraph.drive")[:5]


def test_unmounted_threads_have_their_stacks_and_time(java):
    options = f"event=wall,wall=20ms,{LIGHT}"
    result = java.run("Waiters", 20, 50, options=options, flags=[*LIGHT_JVM, "-Xmx128m"])
    for method in ("endless", "medium"):
        counted = result.profile.count(waiting_in(method)) * 20
        # An emulated drain thread comes late, and one visit to the heap then stands for seconds.
        assert 1 / 3 < counted / result.figures[method] < 3, result.profile
    assert result.profile.share("[incomplete:frozen_frames]") < 0.01


def test_threads_that_keep_switching_have_true_stacks(java, tmp_path):
    apart = ["-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,Switchers::leave"]
    agent = f"interval=1ms,wall=10ms,{LIGHT},file=app.%e.collapsed.gz"
    java.run("Switchers", 6, "garbage", agent=agent, flags=[*EAGER_COMPILERS, ONE_CARRIER, *apart])
    for event in ("cpu", "wall"):
        profile = Profile.read(tmp_path / f"app.{event}.collapsed.gz")
        profile.without("[incomplete:*]").assert_share(is_a_stack_of_switchers, 1)
        assert profile.share("[incomplete:frozen_frames]") < 0.03
        assert profile.count("jdk/internal/vm/Continuation.enter;...;Switchers.leave") > 10, profile

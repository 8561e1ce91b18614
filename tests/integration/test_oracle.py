"""Stacks are true: each sampled call is in the program's call graph, or in the JVM's own trace."""

import os

import pytest

from harness import Profile, every_jvm, one_jvm
from oracle import generator, judge
from oracle.frames import parse
from oracle.run import CPU_OPTIONS, run_program

# Set SAMPLER_TEST_SEED to try other programs.
SEED = int(os.environ.get("SAMPLER_TEST_SEED", 1))
SHOW_HIDDEN_FRAMES = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+ShowHiddenFrames"]


def assert_true_stacks(java, seconds, seed=SEED, **arguments):
    program = generator.generate(seed)
    profile = run_program(java, program, seconds, **arguments).profile
    in_graph = profile.having(lambda stack: any(f.name in program.methods for f in parse(stack)))
    assert len(in_graph.stacks) > 50, profile
    assert not judge.false_stacks(program, profile)[:5]
    in_graph.assert_share("CallGraph.drive*", 0.9)


def assert_like_own_traces(java, root=None, options=CPU_OPTIONS, **arguments):
    program = generator.generate(SEED)
    result = run_program(java, program, 2, hold=True, options=options, **arguments)
    assert len(result.profile.having("CallGraph.holdStill*").stacks) > 5, result.profile
    assert not judge.unlike_printed_traces(result.stdout, result.profile, root)[:5]


@every_jvm()
def test_every_sampled_call_is_in_the_graph(java):
    assert_true_stacks(java, 4, seed=SEED + java.jvm.version % 3)


@every_jvm(since=21)
def test_calls_on_virtual_threads_are_in_the_graph(java):
    assert_true_stacks(java, 3, threads="virtual")


@one_jvm(prefer=8)
def test_interpreter_alone_on_an_old_jdk(java):
    assert_true_stacks(java, 1.5, flags=["-Xint"])


@one_jvm(prefer=25)
def test_interpreter_alone(java):
    assert_true_stacks(java, 1.5, flags=["-Xint"])


@one_jvm(prefer=11)
def test_c1_alone(java):
    assert_true_stacks(java, 2, flags=["-XX:TieredStopAtLevel=1"])


@one_jvm(prefer=21)
def test_c2_alone(java):
    assert_true_stacks(java, 3, flags=["-XX:-TieredCompilation"])


@one_jvm(prefer=17)
def test_preserved_frame_pointers(java):
    assert_true_stacks(java, 3, flags=["-XX:+PreserveFramePointer"])


@one_jvm(since=25)
def test_compact_object_headers(java):
    assert_true_stacks(java, 3, threads="virtual", flags=["-XX:+UseCompactObjectHeaders"])


@one_jvm(until=24, prefer=21)
def test_no_compressed_pointers(java):
    threads = "virtual" if java.jvm.version >= 21 else "platform"
    flags = ["-XX:-UseCompressedOops", "-XX:-UseCompressedClassPointers"]
    assert_true_stacks(java, 3, threads=threads, flags=flags)


@every_jvm()
def test_a_thread_that_holds_still_has_the_stack_that_java_prints(java):
    assert_like_own_traces(java, flags=SHOW_HIDDEN_FRAMES)


@one_jvm(prefer=21)
def test_nohidden_drops_what_java_hides(java):
    assert_like_own_traces(java, options=f"{CPU_OPTIONS},nohidden")


@every_jvm(since=21)
def test_frozen_frames_are_those_that_java_prints(java):
    assert_like_own_traces(java, "CallGraph.drive", threads="virtual", flags=SHOW_HIDDEN_FRAMES)


def true_stack(program, method="N0.step", above=("CallGraph.main_[0]", "CallGraph.drive_[j]")):
    """Follows direct calls from the root until it has passed through a recursion."""
    for number, line in program.methods[method].items():
        here = f"{method}:{number}_[j]"
        if method in line.callees:
            bottom = [f"{method}:{number + 1}_[j]", method.replace("recurse", "run_[j]")]
            return [*above, *[here] * (generator.RECURSION_DEPTH - 1), *bottom]
        for callee in line.callees if line.route == generator.DIRECT else ():
            if stack := true_stack(program, callee, [*above, here]):
                return stack
    return None


@pytest.mark.parametrize(
    "damage, fault",
    [
        (lambda stack: stack, None),
        (lambda stack: ["[incomplete:why]", *stack[3:]], None),
        (lambda stack: stack[3:], "false root"),
        (lambda stack: stack[:3] + stack[4:], "does not call"),
        (lambda stack: stack[:-3] + stack[-2:], "is 5 deep"),
        (lambda stack: [*stack[:3], "java/lang/Math.abs_[i]", *stack[3:]], "wrong frames"),
        (lambda stack: [*stack[:3], "N0.run:9999_[j]"], "not a line"),
    ],
)
def test_the_judge_finds_damage(damage, fault):
    program = generator.generate(1)
    profile = Profile.parse(";".join(damage(true_stack(program))) + " 1")
    faults = judge.false_stacks(program, profile)
    assert [fault in text for text in faults] == ([True] if fault else [])

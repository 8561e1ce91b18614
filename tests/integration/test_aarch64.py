"""The short set for AArch64, on Debian's arm64 JDK under qemu. `make aarch64` builds and runs it.

qemu delivers a signal only between blocks of instructions, which hides most half-built frames.
With -singlestep each instruction is a block, but a run then takes minutes.
"""

import os
import subprocess

import pytest

from harness.cross import cross_jvm
from harness.paths import BUILD
from oracle import generator, judge
from oracle.run import run_program

pytestmark = pytest.mark.skipif(cross_jvm("aarch64") is None, reason="needs `make aarch64`")

FAST = "interval=1ms"
# Emulated compilers are slow, and compiled code would otherwise hardly get to run.
EAGER_COMPILERS = ["-XX:CompileThresholdScaling=0.1", "-XX:+UseSerialGC"]
# Those that depend on the CPU. The others are slow here, or use what qemu does not emulate.
UNIT_TESTS = "decode|walk|signal_safety|^(host|lanes|rule|compiler|symbols|follow|journal)$"


@pytest.fixture
def jvm(request):
    return cross_jvm("aarch64", *getattr(request, "param", "").split())


def single_stepped(test):
    slow = pytest.mark.skipif("SAMPLER_TEST_SLOW" not in os.environ, reason="SAMPLER_TEST_SLOW=1")
    stepping = "-singlestep -cpu max,sve=off,pauth-impdef=on"  # the cheapest CPU that signs
    return slow(pytest.mark.parametrize("jvm", [stepping], indirect=True, ids=["stepped"])(test))


def test_unit_tests_pass():
    command = ["ctest", "--test-dir", BUILD / "aarch64", "--output-on-failure", "--no-tests=error"]
    result = subprocess.run([*command, "-R", UNIT_TESTS], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


def assert_sandwich(java, library, outer="c_upcall", inner="c_vla;c_leaf", seconds=1):
    profile = java.profile("Sandwich", library, seconds, options=FAST)
    in_leaf = profile.having(inner.split(";")[-1])
    assert in_leaf.total > 300 * seconds, profile
    in_leaf.assert_share(
        f"^Sandwich.main;Sandwich.outer;Java_Sandwich_outer;{outer};...;"
        f"Sandwich.callback;Sandwich.inner;Java_Sandwich_inner;{inner}$",
        1,
    )


def assert_stubs_are_whole(java, seconds, interval):
    options = f"interval={interval},threads"
    main = java.profile("Stubs", seconds, options=options, flags=EAGER_COMPILERS).having("^[main *")
    main.assert_share("^[main tid=*];Stubs.main", 0.7)
    assert main.incomplete().total < 0.01 * main.total, main.incomplete()


def assert_true_stacks(java, seconds, interval):
    program = generator.generate(1)
    options = f"interval={interval},lines,ann"
    profile = run_program(java, program, seconds, options=options, flags=EAGER_COMPILERS).profile
    in_graph = profile.having("N*.run:*")
    assert len(in_graph.stacks) > 50, profile
    # The graph leaves out the constructors that class initialisers call.
    assert not judge.false_stacks(program, profile.without("*.<clinit>*"))[:5]
    in_graph.assert_share("CallGraph.drive*", 0.97)


@pytest.mark.parametrize("protection", ["none", "standard", "pac-ret+leaf+b-key"])
def test_sandwich_is_whole(java, protection):
    assert_sandwich(java, java.library("sandwich.c", f"-mbranch-protection={protection}"))


def test_frame_records_may_lie_anywhere_in_a_frame(java):
    library = java.library("frame_records.c")
    assert_sandwich(java, library, "record_at_top;upcall", "record_in_middle;record_at_bottom;leaf")


def test_stubs_keep_their_callers(java):
    assert_stubs_are_whole(java, 6, "1ms")


def test_the_interpreters_frameless_entries_keep_their_callers(java):
    profile = java.profile("Trigonometry", 1, options=FAST, flags=["-Xint"])
    in_pow = profile.having("__ieee754_pow")
    in_pow.assert_share("^Trigonometry.main;Trigonometry.calculate;...;__ieee754_pow", 0.9)


def test_every_sampled_call_is_in_the_graph(java):
    assert_true_stacks(java, 6, "1ms")


@single_stepped
def test_sandwich_is_whole_at_any_instruction(java):
    assert_sandwich(java, java.library("sandwich.c", "-mbranch-protection=standard"), seconds=30)


@single_stepped
def test_stubs_keep_their_callers_at_any_instruction(java):
    assert_stubs_are_whole(java, 90, "10ms")


@single_stepped
def test_every_call_is_in_the_graph_at_any_instruction(java):
    assert_true_stacks(java, 60, "10ms")

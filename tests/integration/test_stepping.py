"""Any instruction can be interrupted: threads are single-stepped, and walked at each one."""

import pytest

from harness import BUILD, Profile, every_jvm, one_jvm
from oracle import generator, judge
from oracle.run import run_program

STEPPER = BUILD / "tests/stepper/libstepper.so"

pytestmark = pytest.mark.skipif(not STEPPER.exists(), reason="only x86-64 can step itself")


def stepping(java):
    return [f"-agentpath:{STEPPER}={java.folder / 'steps'}"]


def assert_whole(java, at_least=0.995):
    steps = Profile.read(java.folder / "steps")
    assert steps.total > 2000
    assert steps.incomplete().total <= (1 - at_least) * steps.total, steps.incomplete()
    return steps


def assert_whole_and_true(java, *flags, threads="platform", at_least=0.995):
    program = generator.generate(java.jvm.version)
    run_program(java, program, 2, threads, options=None, flags=[*stepping(java), *flags])
    steps = assert_whole(java, at_least)
    assert steps.count("N*") > 1000
    assert not judge.false_stacks(program, steps)[:5]


@every_jvm()
def test_each_instruction_of_a_known_call_graph(java):
    assert_whole_and_true(java)


@one_jvm(prefer=21)
def test_each_instruction_of_the_interpreter(java):
    assert_whole_and_true(java, "-Xint")


@one_jvm(since=21, prefer=25)
def test_each_instruction_on_virtual_threads(java):
    # While frames are frozen or thawed, the stack is marked.
    assert_whole_and_true(java, threads="virtual", at_least=0.95)


@one_jvm(since=17, prefer=25)
def test_each_instruction_of_concurrent_collectors_barriers(java):
    assert_whole_and_true(java, "-XX:+UseZGC")


@one_jvm(prefer=17)
def test_each_instruction_of_stubs(java):
    java.run("Stubs", 2, flags=stepping(java))
    steps = assert_whole(java).without("[incomplete:*]").without("^Stubs.<clinit>*")
    steps.having("Stubs.*").assert_share("^Stubs.main*", 1)


@every_jvm()
def test_each_instruction_of_an_exception_in_c1(java):
    java.run("Catches", 0.7, flags=[*stepping(java), "-XX:TieredStopAtLevel=1", "-XX:-Inline"])
    steps = Profile.read(java.folder / "steps").having("*handle_exception_from_callee*")
    assert steps.total > 20
    steps.assert_share("^Catches.main*;Catches.recover*", 1)

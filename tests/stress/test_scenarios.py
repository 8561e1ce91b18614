"""The short pass: each scenario for a moment, with all events on and in a storm of signals."""

from dataclasses import replace

import pytest

from harness import every_jvm, one_jvm
from harness.allocators import LIBRARIES
from harness.marks import JvmChoice

from . import scenarios

SECONDS = 0.7


def each(choices):
    return pytest.mark.parametrize("scenario", choices, ids=lambda scenario: scenario.name)


def run_varied(java, scenario):
    """Over the JDKs, each scenario meets each allocator, and perf events."""
    jvms = JvmChoice(every=True).jvms()
    scenario = scenario.varied(scenarios.ALL.index(scenario) + jvms.index(java.jvm))
    scenarios.run(java, scenario, SECONDS)


@every_jvm()
@each([scenario for scenario in scenarios.ABOUT_THE_JVM if scenario.since == 8])
def test_jvm(java, scenario):
    run_varied(java, scenario)


@every_jvm(since=21)
@each([scenario for scenario in scenarios.ABOUT_THE_JVM if scenario.since == 21])
def test_new_jvm(java, scenario):
    run_varied(java, scenario)


@one_jvm(prefer=21)
@each([scenario for scenario in scenarios.ABOUT_NATIVE_CODE if scenario != scenarios.LOADER])
def test_native_code(java, scenario):
    run_varied(java, scenario)


@one_jvm(prefer=21)
@pytest.mark.parametrize("allocator", LIBRARIES)
def test_loader(java, allocator):
    if allocator not in scenarios.ALLOCATORS:
        pytest.skip(f"{allocator} is not installed")
    scenarios.run(java, replace(scenarios.LOADER, allocator=allocator), SECONDS)


@one_jvm(since=21, prefer=25)
def test_the_storm_meets_every_event(java):
    scenarios.run(java, replace(scenarios.VIRTUAL, uses_perf=scenarios.MAY_USE_PERF), 2)
    excused = () if scenarios.MAY_USE_PERF else scenarios.PERF_EVENTS
    assert scenarios.recorded(java) == set(scenarios.EVIDENCE) - set(excused)

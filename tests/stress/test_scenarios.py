"""The short pass: each scenario for a moment, with all events on and in a storm of signals."""

from dataclasses import replace

import pytest

from harness import one_jvm
from harness.allocators import LIBRARIES
from harness.marks import JvmChoice

from . import scenarios

SECONDS = 0.7
BESIDE_THE_LOADER = [each for each in scenarios.ABOUT_NATIVE_CODE if each != scenarios.LOADER]


def spread_over_jvms(choices):
    """Each scenario on two JDKs, in turn. `make soak` runs every pair."""
    pairs = []
    for number, scenario in enumerate(choices):
        jvms = JvmChoice(every=True, since=scenario.since).jvms()
        places = {(number + step) % len(jvms) for step in (0, len(jvms) // 2) if jvms}
        for jvm in (jvms[place] for place in sorted(places)):
            varied = scenario.varied(len(pairs))
            pairs.append(pytest.param(jvm, varied, id=f"{jvm.name}-{scenario.name}"))
        if not jvms:
            missing = pytest.mark.skip(reason=f"needs JDK {scenario.since} in SAMPLER_TEST_JVMS")
            pairs.append(pytest.param(None, scenario, id=scenario.name, marks=missing))
    return pytest.mark.parametrize("jvm, scenario", pairs)


@spread_over_jvms(scenarios.ABOUT_THE_JVM)
def test_jvm(java, scenario):
    scenarios.run(java, scenario, SECONDS)


@one_jvm(prefer=21)
@pytest.mark.parametrize(
    "scenario",
    [each.varied(number) for number, each in enumerate(BESIDE_THE_LOADER)],
    ids=lambda scenario: scenario.name,
)
def test_native_code(java, scenario):
    scenarios.run(java, scenario, SECONDS)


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

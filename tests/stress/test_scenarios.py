"""The short pass: each scenario for a moment, with all events on and in a storm of signals."""

from dataclasses import replace

import pytest

from harness import every_jvm, one_jvm
from harness.allocators import preloading

from . import scenarios

SECONDS = 1


def each(choices):
    return pytest.mark.parametrize("scenario", choices, ids=lambda scenario: scenario.name)


@every_jvm()
@each([scenario for scenario in scenarios.ABOUT_THE_JVM if scenario.since == 8])
def test_jvm(java, scenario):
    scenarios.run(java, scenario, SECONDS)


@every_jvm(since=21)
@each([scenario for scenario in scenarios.ABOUT_THE_JVM if scenario.since == 21])
def test_new_jvm(java, scenario):
    scenarios.run(java, scenario, SECONDS)


@one_jvm(prefer=21)
@each(scenarios.ABOUT_NATIVE_CODE)
def test_native_code(java, scenario):
    scenarios.run(java, scenario, SECONDS)


@one_jvm(prefer=21)
@pytest.mark.parametrize("allocator", ["jemalloc", "tcmalloc"])
def test_other_allocator(java, allocator):
    if (env := preloading(allocator)) is None:
        pytest.skip(f"{allocator} is not installed")
    scenarios.run(java, replace(scenarios.LOADER, env=env), SECONDS)

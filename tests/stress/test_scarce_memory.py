"""The agent's own allocations fail, each in turn, inside a real JVM."""

import functools
import os
import re
import subprocess

import pytest

from . import neighbour
from .scenarios import agent_flag, all_events

# The short pass tries one allocation in this many; the soak tries more.
STRIDE = int(os.environ.get("SAMPLER_STRESS_STRIDE", 499))
FOR_GOOD = 1 << 40


@functools.cache
def place_of_hooks(agent):
    sections = subprocess.check_output(["objdump", "--section-headers", agent], text=True)
    size, start = re.search(r"sampler_hooks +(\w+) +(\w+)", sections).groups()
    return {"HOOKS_START": str(int(start, 16)), "HOOKS_SIZE": str(int(size, 16))}


def run(java, first_failing, count):
    """Returns how many allocations the agent asked for."""
    folder = f"windows-{first_failing}"
    options = f"{all_events(java, folder)},interval=4ms,wall=20ms,alloc=1m,tag=a:b,exclude=none"
    env = {
        "LD_PRELOAD": str(java.library("scarce_memory.c")),
        "FAIL_FROM": str(first_failing),
        "FAIL_COUNT": str(count),
        **place_of_hooks(java.jvm.agent),
    }
    flags = [agent_flag(java, options), "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
    process = neighbour.start(java, "work", 0.005, flags, env=env)
    try:
        result = process.finish(stdout="done\n", stderr=r"(\[sampler\][^\n]*\n)*")
        is_written = any(java.folder.glob(f"{folder}/*.cpu.collapsed.gz"))
        assert is_written or re.search("memory", result.stderr), f"a silent loss\n{process}"
    except AssertionError as failure:
        raise AssertionError(f"when {count} fail from allocation {first_failing} on") from failure
    tally = java.folder / "allocations"
    made = tally.stat().st_size
    tally.unlink()
    return made


@pytest.mark.parametrize("count", [1, FOR_GOOD], ids=["once", "for_good"])
def test_each_allocation_fails_in_turn(java, sampler, tmp_path, count):
    total = run(java, 0, 0)
    assert total > 100
    for first_failing in range(1, total + 1, STRIDE):
        run(java, first_failing, count)
    assert sampler("merge", *tmp_path.glob("windows-*/*.cpu.collapsed.gz")).stdout
    print(f"{total} allocations")

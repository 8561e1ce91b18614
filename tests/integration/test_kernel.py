"""Kernel frames, and the events that the kernel counts."""

import os
import re
import signal
from pathlib import Path

import pytest

from harness import Profile, one_jvm

MILLISECOND = 1_000_000
NAPS = 1500
WITHOUT_PRIVILEGES = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
PARANOIA = Path("/proc/sys/kernel/perf_event_paranoid")

pytestmark = pytest.mark.skipif(
    os.geteuid() != 0 or not PARANOIA.exists(), reason="needs root, and a kernel with perf events"
)
needs_refusal = pytest.mark.skipif(
    not PARANOIA.exists() or int(PARANOIA.read_text()) < 2, reason="anyone may profile the kernel"
)


@one_jvm(prefer=25)
def test_kernel_frames_lie_on_their_java_callers_and_totals_hold(java, tmp_path):
    options = "file=%e.txt,kernel,ann,interval=2ms,page-faults,context-switches"
    result = java.run("KernelWork", 400, agent=options)
    cpu, faults, switches = (
        Profile.read(tmp_path / f"{event}.txt")
        for event in ("cpu", "page-faults", "context-switches")
    )
    reading = cpu.count("KernelWork.readRandom*")
    # A busy machine drops some while the drain thread reads the kernel's symbols.
    assert max(170 - cpu.count("[incomplete:dropped]"), 20) <= reading <= 230
    assert 0.5 * reading < cpu.count("KernelWork.readRandom*;...;vfs_read_[k]") <= reading
    touched = faults.count("KernelWork.touchPages*")
    counted = result.figures["faults"]
    assert max(0.9 * counted - faults.count("[incomplete:dropped]"), 0) < touched < 1.1 * counted
    assert 0.6 * NAPS < switches.count("KernelWork.nap*;...;*schedule_[k]") < 1.6 * NAPS


def test_they_go_through_run_and_can_be_left_out_later(java, sampler):
    command = java.command("KernelWork", 200)
    sampler(
        "run", "-O", "kernel", "-e", "cpu", "-e", "page-faults", "-o", "a.samples", "--", *command
    )
    assert Profile.parse(sampler("merge", "a.samples").stdout).count("vfs_read") > 5
    bare = Profile.parse(sampler("merge", "a.samples", "--no-native").stdout)
    assert bare.count("vfs_read") == 0 and bare.count("KernelWork.readRandom") > 10
    assert "Unsafe.setMemory" in sampler("merge", "a.samples", "-e", "page-faults").stdout


def test_brief_threads_still_get_their_due(java):
    result = java.run("Brief", 3, options="kernel")
    credited = result.profile.count("Brief.brief") * 10 * MILLISECOND
    assert credited == pytest.approx(result.figures["brief"], rel=0.3)


@needs_refusal
def test_without_leave_one_line_says_how_to_grant_it(java):
    process = java.start("KernelWork", 200, options="kernel", prefix=WITHOUT_PRIVILEGES)
    profile = process.finish(stdout=".*", stderr=r"[^\n]*perf_event_paranoid=1[^\n]*\n").profile
    assert profile.count("KernelWork.readRandom") == pytest.approx(20, abs=5)
    assert profile.count("vfs_read") == 0 and "notice.kernel" in profile.metadata


@needs_refusal
def test_with_strict_the_jvm_does_not_start(java):
    process = java.start("Hello", options="kernel,strict", prefix=WITHOUT_PRIVILEGES)
    result = process.finish(status=1, stdout=".*", stderr=".*no kernel frames.*")
    assert not re.search("^hello", result.stdout, re.IGNORECASE)


def test_threads_beyond_the_share_of_descriptors_keep_their_timers(java):
    process = java.start(
        "KernelWork",
        200,
        options="kernel,threads",
        prefix=["prlimit", "--nofile=24"],
    )
    profile = process.finish(stdout=".*", stderr=r"[^\n]*ulimit -n[^\n]*\n").profile
    assert profile.count("KernelWork.readRandom") == pytest.approx(20, abs=5)
    assert profile.count("^[C* Comp*]") > 0 and "notice.perf_events" in profile.metadata


def test_an_application_that_takes_the_signal_is_told(java):
    process = java.start("TakesUrgent", options="kernel")
    profile = process.finish(stderr=rf"[^\n]*taken signal {signal.SIGURG:d} [^\n]*\n").profile
    assert "notice.perf_signal" in profile.metadata

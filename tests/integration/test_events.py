"""Allocation profiles, against totals that the programs measure themselves."""

import signal

import pytest

from harness import Profile, every_jvm, one_jvm, wait_until


def windows(folder, event):
    return [Profile.read(path) for path in sorted(folder.glob(f"*.{event}.collapsed.gz"))]


@every_jvm(since=11)
def test_allocated_and_live_bytes(java, tmp_path):
    figures = java.run(
        "Allocations", agent="file=%e.txt,alloc=32k,live", flags=["-Xmx300m"]
    ).figures
    allocated, live = (Profile.read(tmp_path / f"{event}.txt") for event in ("alloc", "live"))
    classes = {
        "small": "Allocations$Small",
        "middling": "int[]",
        "huge": "byte[]",
        "kept": "long[]",
    }
    for method, name in classes.items():
        credited = allocated.count(f"Allocations.{method};{name}$")
        assert credited == pytest.approx(figures[method], rel=0.1), method
    assert live.count("Allocations.kept;long[]$") == pytest.approx(figures["kept"], rel=0.1)
    assert live.count("Allocations.small") < figures["small"] * 0.01


def check_shares(java, size, order):
    # 8,000 samples for each, so that chance makes about 1%.
    flags = ["-XX:+UseG1GC", "-Xmx200m"]
    result = java.run("Sizes", size, 8192, order, options="event=alloc", flags=flags)
    for method in "small", "large":
        credited = result.profile.count(f"Sizes.{method}")
        assert credited == pytest.approx(result.figures[method], rel=0.08), method


@every_jvm(since=11)
def test_small_and_large_arrays_in_turns_get_their_shares(java):
    check_shares(java, 256 << 10, "turns")


def test_small_and_large_arrays_at_random_get_their_shares(java):
    check_shares(java, 64 << 10, "random")


@every_jvm(since=11)
def test_unused_allocation_buffers_do_not_count(java):
    flags = ["-XX:+UseSerialGC", "-Xms400m"]
    result = java.run("Dormant", options="event=alloc,alloc=64k", flags=flags)
    assert result.profile.count("Dormant.work") < 2_000_000
    assert result.profile.count("Dormant.churn") == pytest.approx(result.figures["churn"], rel=0.15)


@one_jvm(since=21, prefer=25)
@pytest.mark.parametrize("collector", ["G1", "Z"])
def test_live_objects_are_in_every_window_and_survive_a_kill(java, sampler, tmp_path, collector):
    flags = ["-Xmx300m", f"-XX:+Use{collector}GC"]
    process = java.start("Allocations", "wait", agent="dir=out,loop=1s,alloc=32k,live", flags=flags)
    process.wait_for_output("collected")
    earlier = len(windows(tmp_path / "out", "live"))
    wait_until(lambda: len(windows(tmp_path / "out", "live")) >= earlier + 3, "three windows")
    process.send_signal(signal.SIGKILL)
    kept = process.finish(status=-signal.SIGKILL).figures["kept"]
    last = windows(tmp_path / "out", "live")[-1]
    assert last.count("Allocations.kept") == pytest.approx(kept, rel=0.1)
    last.assert_share("Allocations.kept", 0.9)
    assert "Allocations.huge" in sampler("merge", "out", "--event", "alloc").stdout


@one_jvm(until=8)
def test_alloc_on_jdk_8_is_explained_and_the_rest_is_recorded(java, tmp_path):
    message = r"[^\n]*need JDK 11 or later[^\n]*\n"
    java.run("Split", 0.2, agent="file=%e.txt,alloc=1m", stderr=message)
    assert [path.name for path in tmp_path.glob("*.txt")] == ["cpu.txt"]
    java.run("Hello", agent="event=alloc", stderr=message)


@every_jvm(since=11)
def test_all_events_at_once_pass_the_jni_checks(java, tmp_path):
    options = "file=%e.txt,interval=1ms,wall=5ms,alloc=1k,live,lock=0,threads"
    java.run("Contention", 1000, 20, agent=options, flags=["-Xcheck:jni"])
    for event in ("cpu", "wall", "alloc", "live", "lock"):
        assert Profile.read(tmp_path / f"{event}.txt").total > 0, event

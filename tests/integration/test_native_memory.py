"""The events nativemem and nativelive."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from attaching import JVM_NOTICE, load_with_jcmd
from bench.profilers import async_profiler_library
from harness import SAMPLER, Profile, oldest_and_newest_jvm, one_jvm, wait_until
from harness.allocators import LIBRARIES, preloading
from harness.maven import MavenError, maven_jars

OPTIONS = "event=nativemem,nativemem=48k,cpulimit=100%,file=app.%e.collapsed.gz"
ROCKSDB = "org.rocksdb:rocksdbjni:9.10.0"
MIB = 1 << 20


def native_access(java):
    return ["--enable-native-access=ALL-UNNAMED"] if java.jvm.version >= 22 else []


def start(java, flags=(), **arguments):
    library = java.library("native_sites.cpp", "-std=c++17", "-Wno-error")
    process = java.start("NativeSites", library, flags=[*native_access(java), *flags], **arguments)
    process.wait_for_output("ready")
    return process


def ask(process, line):
    number = process.stdout.count("done ") + 1
    process.send_line(line)
    process.wait_for_output(f"done {number}")


def run_sites(java, process):
    plugin = java.library("borrower.c")
    ask(process, f"unload {plugin}")
    # This wakes the agent, which names no frame in a library that came before it saw the last go.
    subprocess.run([SAMPLER, "status", str(process.pid)], capture_output=True, check=True)
    ask(process, f"sites {plugin}")


def profiles(folder):
    return [
        Profile.read(folder / f"app.{name}.collapsed.gz") for name in ("nativemem", "nativelive")
    ]


def assert_sites_are_right(folder, output):
    allocated, kept = profiles(folder)
    truths = re.findall(r"(\w+)_allocated=(\d+) \w+_kept=(\d+)", output)
    assert truths
    for site, *amounts in truths:
        for profile, amount in zip((allocated, kept), amounts):
            found = profile.having(site)
            assert found.total == pytest.approx(
                int(amount), rel=0.1, abs=MIB / 8
            ), f"{site} {found}"
    return allocated


def assert_stacks_are_whole(allocated):
    whole = "^NativeSites.main;NativeSites.run;Java_NativeSites_run;by_malloc$"
    allocated.having("by_malloc").assert_share(whole, 0.99)
    assert not [frame for frame in allocated.frames if re.search(r"_hook_\d|meter_sample", frame)]


@oldest_and_newest_jvm()
def test_sites_have_their_true_bytes(java, tmp_path):
    process = start(java, agent=OPTIONS)
    run_sites(java, process)
    assert_stacks_are_whole(assert_sites_are_right(tmp_path, process.finish().stdout))


@pytest.mark.parametrize("allocator", LIBRARIES)
def test_each_allocator(java, tmp_path, allocator):
    """Also that errno, exceptions and forked children are as they would be without the agent."""
    if (env := preloading(allocator)) is None:
        pytest.skip(f"{allocator} is not installed")
    quiet = {"TCMALLOC_LARGE_ALLOC_REPORT_THRESHOLD": str(1 << 62)}
    process = start(java, agent=OPTIONS, env={**env, **quiet})
    ask(process, "trouble")
    run_sites(java, process)
    assert_stacks_are_whole(assert_sites_are_right(tmp_path, process.finish().stdout))


def test_dlsym_from_a_resolver_leaves_the_half_loaded_library_alone(java):
    first = java.library("resolver.c", "-DRESOLVER", "-Wl,-z,now")
    second = java.library("resolver.c", str(first), "-Wl,-z,lazy")
    java.start("Loads", first, second, agent=OPTIONS).finish(stdout="answer 7\n")


def test_portable_back_end(java, tmp_path):
    process = start(java, agent=f"{OPTIONS},backend=portable")
    run_sites(java, process)
    assert_sites_are_right(tmp_path, process.finish(stderr=None).stdout)


@one_jvm(since=9)
def test_attach_stop_and_start_again(java, tmp_path):
    def thread_names():
        return [path.read_text() for path in Path(f"/proc/{process.pid}/task").glob("*/comm")]

    def owner_of_free():
        ask(process, "owners")
        return re.findall(r"free is in (\w+)", process.stdout)[-1]

    process = start(java)
    assert owner_of_free() == "libc"
    for _ in range(2):
        load_with_jcmd(java, process, OPTIONS)
        assert owner_of_free() == "libsampler"
        run_sites(java, process)
        load_with_jcmd(java, process, "stop")
        assert_sites_are_right(tmp_path, process.stdout)
        assert owner_of_free() == "libc"
    wait_until(lambda: "sampler hooks\n" not in thread_names(), "the thread to end")
    process.finish(stderr=JVM_NOTICE)


@pytest.mark.parametrize("is_first", [True, False])
def test_beside_async_profiler(java, tmp_path, is_first):
    try:
        peer = f"-agentpath:{async_profiler_library()}=start,nativemem=64k,quiet"
    except MavenError as error:
        pytest.skip(str(error))
    agents = [f"-agentpath:{java.jvm.agent}={OPTIONS}", f"{peer},file=peer.collapsed"]
    process = start(java, flags=agents if is_first else agents[::-1])
    run_sites(java, process)
    assert_sites_are_right(tmp_path, process.finish().stdout)
    assert Profile.read(tmp_path / "peer.collapsed").count("by_malloc") > 0


def test_a_full_table_keeps_the_total_and_the_limit(java, sampler, tmp_path):
    process = start(java, agent=f"{OPTIONS},nativemem=2k,memlimit=16m")
    for _ in range(20):
        ask(process, "flood 50000")
    status = json.loads(sampler("status", process.pid, "--json").stdout)
    assert status["memory_bytes"] <= 16 * MIB
    process.finish()
    kept = profiles(tmp_path)[1]
    found = kept.count("flood") + kept.count("[incomplete:*]")
    assert found == pytest.approx(20 * 50000 * 64, rel=0.15)
    assert "notice.nativelive_crowded" in kept.metadata


def top_methods(sampler, path):
    top = json.loads(sampler("top", path, "-e", "nativelive", "--no-native", "--json").stdout)
    return top["total"], {row["name"]: row["total"] for row in top["rows"]}


def test_leaks_are_found_and_the_heap_is_left_out(java, sampler):
    command = java.command("NativeLeaks", 400, 0, flags=["-Xms8m", "-Xmx2g"])
    sampler("run", "-e", "nativemem", "-o", "app.samples", *command)
    total, methods = top_methods(sampler, "app.samples")
    assert methods["NativeLeaks.buffer"] == pytest.approx(400 * 128 * 1024, rel=0.1)
    assert methods["NativeLeaks.compress"] == pytest.approx(400 * 262 * 1024, rel=0.1)
    assert total - methods["NativeLeaks.buffer"] - methods["NativeLeaks.compress"] < 30 * MIB
    assert "of the resident size" in sampler("top", "app.samples", "-e", "nativelive").stdout


@pytest.mark.skipif("SAMPLER_TEST_ROCKSDB" not in os.environ, reason="set SAMPLER_TEST_ROCKSDB")
def test_leaked_rocksdb_batches(java, sampler):
    command = java.command("NativeLeaks", 1000, 0, classpath=maven_jars(ROCKSDB))
    sampler("run", "-e", "nativemem", "-o", "app.samples", *command)
    methods = top_methods(sampler, "app.samples")[1]
    assert methods["NativeLeaks.batch"] == pytest.approx(1000 * 50_000, rel=0.2)

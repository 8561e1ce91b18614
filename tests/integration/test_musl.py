"""The archive on musl.

No JVM that was built for musl is at hand. So one that was built for glibc is started by musl's
loader, with the few functions that it then lacks: see glibc_extras.c. No glibc is in that process.
"""

import dataclasses
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import test_native_memory
import test_pauses
from attaching import assert_shows_the_worker, finish_unharmed, start_resident
from harness import BUILD, Profile, installed_jvms, native_library
from harness.jvms import system_jvm
from packages.packaged import NATIVE_STACK, output_of, require_namespaces, unpack_archive

LOADER = Path("/lib/ld-musl-x86_64.so.1")

pytestmark = pytest.mark.skipif(not LOADER.exists(), reason="needs Debian's musl")


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    return unpack_archive("x86_64", tmp_path_factory.mktemp("musl") / "sampler")


@pytest.fixture(scope="module")
def jvm(archive):
    suitable = [each for each in installed_jvms() if each.home.match("21/lib/jvm")]
    if not suitable:
        pytest.skip("needs the JDK 21 of .ci/jdks, which asks little of glibc")
    source, home = suitable[0].home, archive.with_name("jdk")
    (home / "bin").mkdir(parents=True)
    (home / "lib").symlink_to(source / "lib")
    extras = shutil.copy(native_library("glibc_extras.c"), home / "ld-linux-x86-64.so.2")
    java = shutil.copy(source / "bin/java", home / "bin")
    folders = [home, source / "lib", source / "lib/server", source.parent]
    output_of("patchelf", "--set-interpreter", LOADER, java)
    output_of("patchelf", "--set-rpath", ":".join(map(str, folders)), java)
    output_of("patchelf", "--add-needed", Path(extras).name, java)
    return dataclasses.replace(suitable[0], home=home, build=archive / "lib/sampler")


@pytest.fixture
def command(archive, tmp_path):
    return lambda *words: output_of(archive / "bin/sampler-musl", *words, cwd=tmp_path)


def agent_files(pid):
    maps = Path(f"/proc/{pid}/maps").read_text()
    assert "libc.so.6" not in maps
    return set(re.findall(r"/\S*/(?:libsampler|loader)\.so", maps))


def test_musl_alone_has_all_that_the_archive_needs(archive):
    for file in [archive / "bin/sampler-musl", *archive.glob("lib/sampler/*.so")]:
        result = subprocess.run([LOADER, "--list", file], capture_output=True, text=True)
        assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.skipif("SAMPLER_TEST_SLOW" not in os.environ, reason="SAMPLER_TEST_SLOW=1")
def test_unit_tests_pass(tmp_path):
    """Those of the ordinary build, but for the one that needs ThreadSanitizer."""
    for_musl = dataclasses.replace(system_jvm(), cc=("musl-gcc",))
    extras = native_library("unit_test_extras.c", "-Wno-unused-parameter", jvm=for_musl)
    shutil.copy(extras, tmp_path / "ld-linux-x86-64.so.2")
    programs = [path for path in BUILD.glob("tests/unit/*/*_test") if "_race_" not in path.name]
    assert len(programs) > 40
    failures = []
    for program in programs:
        copy = shutil.copy(program, tmp_path)
        output_of("patchelf", "--set-interpreter", LOADER, copy)
        output_of("patchelf", "--set-rpath", f"{tmp_path}:/usr/lib/x86_64-linux-gnu", copy)
        output_of("patchelf", "--add-needed", "ld-linux-x86-64.so.2", copy)
        result = subprocess.run(
            [copy], cwd=tmp_path, capture_output=True, errors="replace", timeout=600
        )
        if result.returncode != 0:
            failures.append(f"{program.name}: {result.returncode}\n{result.stderr}")
    assert not failures, "\n".join(failures)


def test_time_is_shared_out_rightly_and_the_jvms_own_threads_are_whole(java):
    profile = java.profile("Split", 2, options="interval=1ms")
    assert profile.metadata["backend"] == "hotspot"
    assert 0.45 < profile.having("Split.main").share("Split.sixty") < 0.75
    compilers = profile.having("CompileBroker::compiler_thread_loop")
    assert compilers.total > 0
    assert compilers.incomplete().total <= 0.2 * compilers.total, compilers.incomplete()


def test_native_frames_lie_between_their_java_frames(java):
    profile = java.profile("Sandwich", java.library("sandwich.c"), 1, options="interval=1ms")
    profile.having("Sandwich.outer").assert_share(NATIVE_STACK, 0.8)


def small_stacks_library(jvm):
    """Built for musl. It needs another library, so that one dlopen() loads two."""
    for_musl = dataclasses.replace(jvm, cc=("musl-gcc",))
    needed = native_library("borrower.c", jvm=for_musl)
    return native_library("small_stacks.c", "-Wl,--no-as-needed", str(needed), jvm=for_musl)


@pytest.mark.parametrize("size, stack", [(0, "on_small_stack"), (8192, "[incomplete:low_stack]")])
def test_threads_with_small_stacks_are_counted_and_unharmed(java, tmp_path, size, stack):
    """musl's default is 128 KiB."""
    agent = "interval=2ms,wall=5ms,nativemem,file=app.%e.collapsed.gz"
    java.run("SmallStacks", small_stacks_library(java.jvm), size, size, agent=agent)
    cpu, kept = (Profile.read(tmp_path / f"app.{e}.collapsed.gz") for e in ("cpu", "nativelive"))
    assert 100 < cpu.count(stack) < 300, cpu
    assert kept.count(stack) == pytest.approx(32 << 20, rel=0.02), kept
    assert cpu.having("on_small_stack").incomplete().total == 0, cpu


def test_native_memory_has_its_true_bytes(java, tmp_path):
    process = test_native_memory.start(java, agent=test_native_memory.OPTIONS)
    test_native_memory.ask(process, "trouble")
    test_native_memory.run_sites(java, process)
    allocated = test_native_memory.assert_sites_are_right(tmp_path, process.finish().stdout)
    test_native_memory.assert_stacks_are_whole(allocated)


def test_pauses_are_heard(java, sampler):
    process = test_pauses.start_pauses(java, agent="file=out.samples", flags=test_pauses.HEAP)
    test_pauses.let_pause(process)
    process.finish()
    pauses = test_pauses.rows(sampler, "out.samples", "pause")
    assert sum(pause["stack"] == ["ThreadDump"] for pause in pauses) == 200


def test_continuous_profiling_leaves_windows_that_the_command_reads(java, command):
    java.run("Split", 1, agent="dir=profiles,event=cpu,event=alloc,event=wall")
    assert "Split." in command("top", "profiles", "-e", "cpu")


@pytest.mark.parametrize("place", ["in place", "copied"])
def test_attaching_again_loads_nothing_more(java, command, tmp_path, place):
    if place == "copied":
        require_namespaces()
    process = start_resident(java, prefix=["unshare", "--mount"] if place == "copied" else [])
    loaded = []
    for name in ("first.txt", "second.txt"):
        command("record", process.pid, "-d", "0.5s", "-i", "1ms", "-o", name)
        assert_shows_the_worker(tmp_path / name)
        assert not any(key.startswith("notice.") for key in Profile.read(tmp_path / name).metadata)
        loaded.append(agent_files(process.pid))
    assert loaded[0] == loaded[1] != set()
    finish_unharmed(process)


def test_a_second_copy_of_the_agent_leaves_the_work_to_the_first(java, command, tmp_path):
    copy = shutil.copytree(java.jvm.build, tmp_path / "copy") / "libsampler.so"
    process = start_resident(java, flags=[f"-agentpath:{copy}=file=a.txt"], agent="file=b.txt")
    assert len(json.loads(command("status", process.pid, "--json"))["sessions"]) == 2
    threads = Path(f"/proc/{process.pid}/task").glob("*/comm")
    assert [name.read_text() for name in threads].count("sampler drain\n") == 1
    finish_unharmed(process)

"""The relocatable archives, where there is next to nothing else."""

import re
import shutil
from pathlib import Path

import pytest

from harness import ROOT, one_jvm, wait_until
from harness.cross import cross_jvm
from harness.java import Java
from packaged import (
    CONTENTS,
    PACKAGES,
    Container,
    assert_native_stacks,
    output_of,
    require_namespaces,
    unpack_archive,
)


def sysroot(cpu):
    """The glibc that the archive was built against."""
    cache = (PACKAGES / cpu / "build/CMakeCache.txt").read_text()
    prefix = re.search(r"^ARCHIVE_PREFIX:\w+=(.*)", cache, re.M)[1]
    return Path(prefix, f"{cpu}-conda-linux-gnu/sysroot")


@pytest.mark.parametrize("cpu", ["x86_64", "aarch64"])
def test_an_archive_is_whole_and_keeps_its_libraries_to_itself(cpu, tmp_path):
    tree = unpack_archive(cpu, tmp_path / "sampler")
    licences = [f"share/doc/sampler/licenses/{name}.txt" for name in ("libunwind", "zlib")]
    assert [name for name in CONTENTS + licences if not (tree / name).is_file()] == []
    output_of(ROOT / "packaging/check-archive", tree, "2.28")
    for library in (tree / "lib/sampler").iterdir():
        dynamic = output_of("readelf", "-d", library)
        assert library.name.startswith("libsampler") and f"soname: [{library.name}]" in dynamic
        assert set(re.findall(r"path: \[(.*)\]", dynamic)) <= {"$ORIGIN/."}
    exports = output_of("readelf", "-W", "--dyn-syms", tree / "lib/sampler/libsampler.so")
    assert "Agent_OnLoad" in exports and not re.search("flate|crc32|demangle", exports)


@pytest.fixture
def old_container(java, tmp_path):
    """glibc 2.28 and a JDK from conda-forge, which brings its own libraries: not even a shell."""
    environment = next((up for up in java.jvm.home.parents if (up / "conda-meta").is_dir()), None)
    if environment is None:
        pytest.skip("needs a JDK from conda-forge, as others need a newer glibc")
    require_namespaces()
    unpack_archive("x86_64", tmp_path / "sampler")
    shutil.copytree(sysroot("x86_64") / "lib64", tmp_path / "root/lib64", symlinks=True)
    library = java.library("sandwich.c")
    return Container(tmp_path / "root", java.jvm.tool("java"), library, [environment])


@one_jvm(prefer=11)
def test_the_archive_runs_on_the_oldest_glibc(old_container, tmp_path):
    (tmp_path / "sampler").rename(old_container.root / "sampler")
    command = ["/sampler/bin/sampler", "run", "-o", "/app.txt", "--", *old_container.sandwich(0.5)]
    old_container.run(*command, stderr=None)
    assert_native_stacks(old_container.root / "app.txt")
    assert "c_leaf" in old_container.run("/sampler/bin/sampler", "top", "/app.txt").stdout
    push = ["/sampler/bin/sampler", "push", "/tmp", "--url", "http://127.0.0.1", "--once"]
    old_container.run(*push, status=1, stderr="sampler: push needs libcurl .*")


@one_jvm(prefer=11)
def test_record_carries_the_archives_libraries_into_a_container(old_container, tmp_path):
    process = old_container.start(*old_container.sandwich(120))
    try:
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
        pid = int(wait_until(children.read_text))
        wait_until(lambda: "libsandwich" in Path(f"/proc/{pid}/maps").read_text())
        record = [tmp_path / "sampler/bin/sampler", "record", pid, "-d", "2s", "-o", "app.txt"]
        output_of(*record, cwd=tmp_path)
    finally:
        process.kill()
    assert_native_stacks(tmp_path / "app.txt")


def test_the_aarch64_archive_runs_under_emulation(tmp_path):
    tree = unpack_archive("aarch64", tmp_path / "sampler")
    jvm = cross_jvm("aarch64")
    if jvm is None:
        pytest.skip("needs the build that `.ci/cross aarch64` makes")
    agent = f"-agentpath:{tree}/lib/sampler/libsampler.so=file=app.txt"
    with Java(jvm, tmp_path) as java:
        java.run("Sandwich", java.library("sandwich.c"), 3, flags=[agent])
    assert_native_stacks(tmp_path / "app.txt")
    on_old_glibc = ["qemu-aarch64-static", "-L", sysroot("aarch64"), tree / "bin/sampler"]
    assert "c_leaf" in output_of(*on_old_glibc, "top", tmp_path / "app.txt")


def test_the_applications_own_libunwind_is_left_to_it(java, tmp_path):
    tree = unpack_archive("x86_64", tmp_path / "sampler")
    agent = f"-agentpath:{tree}/lib/sampler/libsampler.so=file=app.txt"
    env = dict(LD_PRELOAD="libunwind.so.8", LD_DEBUG="bindings", LD_DEBUG_OUTPUT="bindings")
    run = java.run("Sandwich", java.library("sandwich.c"), 0.5, flags=[agent], env=env)
    assert_native_stacks(tmp_path / "app.txt")
    log = (tmp_path / f"bindings.{run.pid}").read_text()
    users = re.findall(r"binding file (\S+) \[0\] to \S+/libsampler-unwind", log)
    assert users and all("libsampler" in user for user in users)

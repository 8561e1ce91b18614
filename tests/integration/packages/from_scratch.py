"""Installs as a new user would. Slow, so only `make test-packages` names this file to pytest."""

import shutil

import pytest

from harness import ROOT
from packaged import (
    Container,
    assert_native_stacks,
    make_deb,
    output_of,
    require_namespaces,
    unpack_archive,
)


@pytest.fixture
def debian(java, tmp_path):
    """The least that Debian calls a system, and a JRE."""
    require_namespaces()
    root = tmp_path / "root"
    only_jre = ["--variant=apt", "--include=openjdk-17-jre-headless"]
    output_of("mmdebstrap", "--quiet", *only_jre, "bookworm", root)
    yield Container(root, "/usr/bin/java", java.library("sandwich.c"))
    shutil.rmtree(root)


def test_the_archive_and_then_the_deb_in_a_minimal_debian(debian, tmp_path):
    assert not list(debian.root.glob("usr/lib/*/libunwind*"))
    unpack_archive("x86_64", debian.root / "opt/sampler")
    agent = "-agentpath:/opt/sampler/lib/sampler/libsampler.so=file=/tmp/archive.txt"
    nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    debian.run(*nobody, *debian.sandwich(1, agent))
    assert_native_stacks(debian.root / "tmp/archive.txt")
    shutil.rmtree(debian.root / "opt/sampler")

    shutil.copy(make_deb(tmp_path), debian.root / "tmp/sampler.deb")
    apt_get = ["chroot", debian.root, "apt-get", "--yes"]
    output_of(*apt_get, "update")
    output_of(*apt_get, "install", "--no-install-recommends", "/tmp/sampler.deb")
    debian.run("sampler", "run", "-o", "/deb.txt", "--", *debian.sandwich(1), stderr=None)
    assert_native_stacks(debian.root / "deb.txt")
    push = ["sampler", "push", "/tmp", "--url", "http://127.0.0.1", "--once"]
    debian.run(*push, stderr="sampler: 0 sent, 0 refused, 0 left\n")
    output_of(*apt_get, "purge", "sampler")
    assert not list(debian.root.glob("usr/**/sampler*"))


def test_a_fresh_clone_installs_into_another_prefix(java, tmp_path):
    clone, prefix = tmp_path / "clone", tmp_path / "prefix"
    output_of("git", "clone", ROOT, clone)
    output_of("cmake", "-S", ".", "-B", "build", "-G", "Ninja", "-DBUILD_TESTING=OFF", cwd=clone)
    output_of("cmake", "--build", "build", cwd=clone)
    output_of("cmake", "--install", "build", "--prefix", prefix, cwd=clone)
    shutil.rmtree(clone)
    command = java.command("Sandwich", java.library("sandwich.c"), 1)
    output_of(prefix / "bin/sampler", "run", "-o", "app.txt", "--", *command, cwd=tmp_path)
    assert_native_stacks(tmp_path / "app.txt")

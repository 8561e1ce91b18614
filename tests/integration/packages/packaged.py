"""Finds the packages, and runs programs in a root file system of their own."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, Profile, program_classes
from harness.java import Process

PACKAGES = BUILD / "packages"
CONTENTS = [
    "bin/sampler",
    "lib/sampler/libsampler.so",
    "share/java/sampler.jar",
    "share/java/sampler-jmh.jar",
    "share/java/sampler-otel.jar",
    "share/man/man1/sampler.1.gz",
    "share/doc/sampler/docs/install.md",
]
NATIVE_STACK = "Sandwich.outer;Java_Sandwich_outer;c_upcall;...;Java_Sandwich_inner;c_vla;c_leaf$"
UNSHARE = ["unshare", "--pid", "--fork", "--kill-child", "--mount", "--net"]


def output_of(*command, **popen):
    result = subprocess.run([*map(str, command)], capture_output=True, text=True, **popen)
    assert result.returncode == 0, f"{result.stdout}{result.stderr}"
    return result.stdout


def unpack_archive(cpu, folder):
    archives = sorted(PACKAGES.glob(f"sampler-*-linux-{cpu}.tar.gz"))
    if not archives:
        pytest.skip(f"needs the archive that `packaging/make-archive {cpu}` builds")
    folder.mkdir(parents=True)
    output_of("tar", "xf", archives[-1], "--strip-components=1", "-C", folder)
    return folder


def make_deb(folder):
    output_of("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder)
    return next(folder.glob("*.deb"))


def assert_native_stacks(path):
    Profile.read(path).having("Sandwich.outer").assert_share(NATIVE_STACK, 0.8)


def require_namespaces():
    if os.geteuid() != 0 or subprocess.run([*UNSHARE, "true"]).returncode != 0:
        pytest.skip("needs root, and leave to make namespaces")


class Container:
    """Has Sandwich in /app. `java` is a path inside it, and `mounts` are folders of the host."""

    def __init__(self, root, java, sandwich_library, mounts=()):
        self.root, self.java, self._mounts = root, str(java), mounts
        shutil.copytree(program_classes("Sandwich", ()), root / "app")
        shutil.copy(sandwich_library, root / "app/libsandwich.so")
        for folder in ("/proc", "/tmp", *mounts):
            (root / Path(folder).relative_to("/")).mkdir(parents=True, exist_ok=True)

    def sandwich(self, seconds, *flags):
        return [self.java, *flags, "-cp", "/app", "Sandwich", "/app/libsandwich.so", str(seconds)]

    def start(self, *command):
        script = 'root=$1; mount -t proc proc "$root/proc"; shift\n'
        script += 'until [ "$1" = -- ]; do mount --bind -o ro "$1" "$root$1"; shift; done; shift\n'
        script += 'exec chroot "$root" "$@"'
        words = [*UNSHARE, "sh", "-ec", script, "sh", self.root, *self._mounts, "--", *command]
        return Process([*map(str, words)], self.root, self.root.with_name("container"), {})

    def run(self, *command, **checks):
        return self.start(*command).finish(**checks)

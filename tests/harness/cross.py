"""Debian's JDKs for other CPUs, with the agents that .ci/cross builds."""

import platform
import re
from pathlib import Path

from .jvms import Jvm
from .paths import BUILD, ROOT

_ROWS = [line.split() for line in (ROOT / "arch/cpus.txt").read_text().splitlines()]
CPUS = {row[0]: row[1:] for row in _ROWS if row[0] != "#"}
GENERAL_TIER = [cpu for cpu in CPUS if cpu != "aarch64"]


def is_built(cpu: str) -> bool:
    return (BUILD / cpu / "sampler").exists()


def _root(cpu: str) -> Path | None:
    cache = BUILD / cpu / "CMakeCache.txt"
    match = cache.exists() and re.search(r"^CROSS_ROOT:\w+=(.*)", cache.read_text(), re.M)
    return Path(match[1]) if match else None


def cross_jvm(cpu: str, *qemu_options: str) -> Jvm | None:
    """None if there is no cross build, or no JVM."""
    root = _root(cpu)
    debian_name, compiler, libraries, qemu, _, jdk = CPUS[cpu]
    if root is None or jdk == "none":
        return None
    launcher = (f"qemu-{qemu}-static", "-L", str(root), *qemu_options)
    slowness = 20 if "-singlestep" in qemu_options else 5
    if cpu == "i386" and platform.machine() == "x86_64":  # its JVM aborts under qemu
        path = f"{root}/lib/{libraries}:{root}/usr/lib/{libraries}"
        launcher, slowness = (f"{root}/lib/ld-linux.so.2", "--library-path", path), 1
    options = [f"--sysroot={root}"] if cpu in GENERAL_TIER else []
    if cpu == "riscv64":  # the default elsewhere, and in the GCC that built its JDK
        options.append("-fasynchronous-unwind-tables")
    return Jvm.at(
        root / f"usr/lib/jvm/java-{jdk}-openjdk-{debian_name}",
        launcher=launcher,
        build=BUILD / cpu,
        cc=(f"{compiler}-gcc", *options),
        cpu=cpu,
        slowness=slowness,
    )


def command_for(cpu: str) -> list[str]:
    """Its `sampler`. Always emulated: started through a loader, that would not find its agent."""
    return [f"qemu-{CPUS[cpu][3]}-static", "-L", str(_root(cpu)), str(BUILD / cpu / "sampler")]

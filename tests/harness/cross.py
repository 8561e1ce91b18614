"""Debian's JDKs for other CPUs, with the agents that .ci/cross builds."""

import platform
import re
from pathlib import Path

from .jvms import Jvm
from .paths import BUILD, ROOT

_ROWS = [line.split() for line in (ROOT / "arch/cpus.txt").read_text().splitlines()]
CPUS = {row[0]: row[1:] for row in _ROWS if row[0] != "#"}
GENERAL_TIER = [cpu for cpu in CPUS if cpu != "aarch64"]


def cross_jvm(cpu: str, *qemu_options: str) -> Jvm | None:
    """None if there is no cross build."""
    cache = BUILD / cpu / "CMakeCache.txt"
    match = cache.exists() and re.search(r"^CROSS_ROOT:\w+=(.*)", cache.read_text(), re.M)
    if not match:
        return None
    root = Path(match[1])
    debian_name, compiler, libraries, qemu = CPUS[cpu]
    launcher = (f"qemu-{qemu}-static", "-L", str(root), *qemu_options)
    slowness = 20 if "-singlestep" in qemu_options else 5
    if cpu == "i386" and platform.machine() == "x86_64":  # its JVM aborts under qemu
        path = f"{root}/lib/{libraries}:{root}/usr/lib/{libraries}"
        launcher, slowness = (f"{root}/lib/ld-linux.so.2", "--library-path", path), 1
    return Jvm.at(
        root / f"usr/lib/jvm/java-17-openjdk-{debian_name}",
        launcher=launcher,
        build=BUILD / cpu,
        cc=(f"{compiler}-gcc", f"--sysroot={root}")
        if cpu in GENERAL_TIER
        else (f"{compiler}-gcc",),
        cpu=cpu,
        slowness=slowness,
    )


def command_for(jvm: Jvm) -> list[str]:
    """Its `sampler`. Always emulated: started through a loader, that would not find its agent."""
    root = jvm.home.parents[3]
    return [f"qemu-{CPUS[jvm.cpu][-1]}-static", "-L", str(root), str(jvm.build / "sampler")]

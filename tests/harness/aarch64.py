"""Debian's arm64 JDK under qemu, with the agent that .ci/aarch64 builds."""

import re
from pathlib import Path

from .jvms import Jvm
from .paths import BUILD

CROSS_BUILD = BUILD / "aarch64"


def emulated_jvm(*qemu_options: str) -> Jvm | None:
    """None if there is no cross build."""
    cache = CROSS_BUILD / "CMakeCache.txt"
    match = cache.exists() and re.search(r"^AARCH64_ROOT:\w+=(.*)", cache.read_text(), re.M)
    if not match:
        return None
    root = Path(match[1])
    return Jvm.at(
        root / "usr/lib/jvm/java-17-openjdk-arm64",
        launcher=("qemu-aarch64-static", "-L", str(root), *qemu_options),
        build=CROSS_BUILD,
        cc=("aarch64-linux-gnu-gcc",),
        cpu="aarch64",
        slowness=20 if "-singlestep" in qemu_options else 5,
    )

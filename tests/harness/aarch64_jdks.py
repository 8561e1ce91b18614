"""The newer JVMs for AArch64, in the root that .ci/aarch64-jdks prints."""

import os
from pathlib import Path

from .cross import cross_jvm
from .jvms import Jvm


def newer_aarch64_jvms() -> list[Jvm]:
    root, oldest = os.environ.get("SAMPLER_TEST_AARCH64_JDKS"), cross_jvm("aarch64")
    if not root or not oldest:
        return []
    # qemu's usual way to sign return addresses is slow, and these libraries sign them all.
    launcher = (oldest.launcher[0], "-L", root, "-cpu", "max,sve=off,pauth-impdef=on")
    alike = {name: getattr(oldest, name) for name in ("build", "cc", "cpu", "slowness")}
    homes = sorted(Path(root).glob("usr/lib/jvm/java-??-openjdk-arm64"))
    flags = ("--enable-native-access=ALL-UNNAMED",)
    return [Jvm.at(home, launcher=launcher, flags=flags, **alike) for home in homes]

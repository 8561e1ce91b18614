"""The JVMs to test: the system's JDK, and the homes in SAMPLER_TEST_JVMS, separated by colons."""

import functools
import os
import platform
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .paths import BUILD

HOTSPOT, ZERO, OPENJ9 = "hotspot", "zero", "openj9"
ANY_KIND = (HOTSPOT, ZERO, OPENJ9)


@dataclass(frozen=True)
class Jvm:
    home: Path
    version: int
    kind: str = HOTSPOT
    flags: tuple[str, ...] = ()
    # A JVM for another CPU runs under an emulator, with its own agent and C compiler.
    launcher: tuple[str, ...] = ()
    build: Path = BUILD
    cc: tuple[str, ...] = ("cc",)
    cpu: str = platform.machine()
    slowness: float = 1  # multiplies time-outs

    @staticmethod
    def at(home: Path | str, **fields: Any) -> "Jvm":
        home = Path(home)
        if (home / "lib/jvm/bin/java").exists():  # a conda environment
            home = home / "lib/jvm"
        if not (home / "bin/java").exists():
            raise FileNotFoundError(f"{home} is not a JDK's home: it has no bin/java")
        fields.setdefault("kind", OPENJ9 if any(home.glob("lib/*/libj9vm*.so")) else HOTSPOT)
        return Jvm(home.resolve(), _feature_version(home), **fields)

    @property
    def name(self) -> str:
        name = f"{'jdk' if self.kind == HOTSPOT else self.kind + '-'}{self.version}"
        return name if self.cpu == platform.machine() else f"{name}-{self.cpu}"

    @property
    def is_emulated(self) -> bool:
        return any(word.startswith("qemu-") for word in self.launcher[:1])

    @property
    def agent(self) -> Path:
        return self.build / "libsampler.so"

    def tool(self, name: str) -> Path:
        return self.home / "bin" / name

    def command(self) -> list[str]:
        return [*self.launcher, str(self.tool("java")), *self.flags]


def _feature_version(home: Path) -> int:
    """Starts the JVM to ask only if it has no release file."""
    release = home / "release"
    if release.exists():
        text = release.read_text()
    else:
        command = [str(home / "bin/java"), "-fullversion"]
        text = subprocess.run(command, capture_output=True, text=True).stderr
    match = re.search(r'(?:JAVA_VERSION=|full version )"(?:1\.)?(\d+)', text)
    if match is None:
        raise ValueError(f"cannot tell the Java version of {home} from: {text}")
    return int(match[1])


@functools.cache
def system_jvm() -> Jvm:
    javac = shutil.which("javac")
    if javac is None:
        raise FileNotFoundError("no javac on PATH: install a JDK, or run `make test`")
    return Jvm.at(Path(javac).resolve().parents[1])


@functools.cache
def installed_jvms() -> tuple[Jvm, ...]:
    """The system's JDK comes first. A JDK that also holds the Zero VM counts twice."""
    homes = filter(None, os.environ.get("SAMPLER_TEST_JVMS", "").split(":"))
    jvms = list(dict.fromkeys([system_jvm(), *map(Jvm.at, homes)]))
    zeros = [
        Jvm(jvm.home, jvm.version, ZERO, flags=("-zero",), slowness=3)
        for jvm in jvms
        if (jvm.home / "lib/zero/libjvm.so").exists()
    ]
    return (*jvms, *zeros)

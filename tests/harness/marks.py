"""Decorators that choose the JVMs behind the `jvm` and `java` fixtures."""

import os
from dataclasses import dataclass
from typing import Any

from .aarch64_jdks import newer_aarch64_jvms
from .cross import cross_jvm
from .jvms import HOTSPOT, Jvm, installed_jvms


@dataclass(frozen=True)
class JvmChoice:
    every: bool = False
    since: int = 8
    until: int | None = None
    kinds: tuple[str, ...] = (HOTSPOT,)
    prefer: int | None = None
    only_ends: bool = False

    def jvms(self) -> list[Jvm]:
        suitable = [jvm for jvm in _candidates() if self._suits(jvm)]
        if self.every:
            suitable.sort(key=lambda jvm: (jvm.kind, jvm.version))
            return [suitable[0], suitable[-1]] if self.only_ends and suitable[1:] else suitable
        return sorted(suitable, key=lambda jvm: jvm.version != self.prefer)[:1]

    def _suits(self, jvm: Jvm) -> bool:
        return jvm.kind in self.kinds and self.since <= jvm.version <= (self.until or jvm.version)

    def __str__(self) -> str:
        return f"{' or '.join(self.kinds)}, JDK {self.since} to {self.until or 'latest'}"


def _candidates() -> tuple[Jvm, ...]:
    """SAMPLER_TEST_CPU=aarch64, or another of arch/cpus.txt, moves every test to that CPU."""
    cpu = os.environ.get("SAMPLER_TEST_CPU")
    if not cpu:
        return installed_jvms()
    jvm = cross_jvm(cpu)
    if jvm is None:
        raise FileNotFoundError(
            f"SAMPLER_TEST_CPU={cpu} needs the build that `.ci/cross {cpu}` makes"
        )
    return (jvm, *(newer_aarch64_jvms() if cpu == "aarch64" else ()))


def _mark(choice: JvmChoice) -> Any:
    import pytest  # here, so that the demo and the benchmarks do not need it

    return pytest.mark.jvms(choice)


def every_jvm(since: int = 8, until: int | None = None, kinds: tuple[str, ...] = (HOTSPOT,)) -> Any:
    """Runs the test on each installed JVM that suits it, and skips it if none does."""
    return _mark(JvmChoice(True, since, until, kinds))


def oldest_and_newest_jvm(since: int = 8) -> Any:
    """For a slow test of what differs little between JDKs."""
    return _mark(JvmChoice(True, since, only_ends=True))


def one_jvm(
    since: int = 8,
    until: int | None = None,
    kinds: tuple[str, ...] = (HOTSPOT,),
    prefer: int | None = None,
) -> Any:
    """Runs the test once: on JDK `prefer` if it is installed, else on the first that suits it."""
    return _mark(JvmChoice(False, since, until, kinds, prefer))

"""Jars from Maven Central, by name. The build fetches its own through the same script."""

import functools
import subprocess
from pathlib import Path

from .paths import ROOT


class MavenError(Exception):
    """Maven is not installed, or cannot get an artifact. A test that needs one is skipped."""


@functools.cache
def maven_jars(*artifacts: str) -> list[Path]:
    """The jars of each GROUP:ARTIFACT:VERSION, and of all that those need at run time."""
    result = subprocess.run([ROOT / "tools" / "maven", *artifacts], capture_output=True, text=True)
    if result.returncode != 0:
        raise MavenError(result.stderr.strip())
    return [Path(line) for line in result.stdout.splitlines()]


def maven_jar(artifact: str) -> Path:
    """The artifact's own jar alone."""
    name = "-".join(artifact.split(":")[1:])
    return next(jar for jar in maven_jars(artifact) if jar.stem == name)

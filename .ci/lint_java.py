"""Compiles all Java source with javac's warnings as errors, each file for the JDK that it needs."""

import subprocess
import sys
import tempfile
from pathlib import Path

from harness.paths import ROOT
from harness.programs import compiler_for, java_release, javac_command

# Newer JDKs warn that release 8 is old.
WARNINGS = ["-Xlint:all,-options", "-Werror"]


def needs_libraries(name: str) -> bool:
    """The build checks what goes into its jars, and a test compiles its own program."""
    is_in_jar = name.startswith(("agent/otel/", "agent/jmh/"))
    return is_in_jar or "Needs Maven" in (ROOT / name).read_text()


def java_sources() -> list[Path]:
    command = ["git", "ls-files", "--cached", "--others", "--exclude-standard", "*.java"]
    names = subprocess.check_output(command, cwd=ROOT, text=True).split()
    return [ROOT / name for name in names if not needs_libraries(name)]


def is_clean(release: int, sources: list[Path]) -> bool:
    jdk = compiler_for(release)
    if jdk is None:
        print(f"skipped the files that need JDK {release}: it is not in SAMPLER_TEST_JVMS")
        return True
    warnings = WARNINGS + (["-Xlint:-restricted"] if jdk.version >= 22 else [])
    usable = [str(source) for source in sources if java_release(source) <= release]
    with tempfile.TemporaryDirectory() as classes:
        return subprocess.call([*javac_command(release), *warnings, "-d", classes, *usable]) == 0


def main() -> int:
    sources = java_sources()
    releases = sorted(set(map(java_release, sources)))
    return 0 if all([is_clean(release, sources) for release in releases]) else 1


if __name__ == "__main__":
    sys.exit(main())

"""Profiles javac, shows the hottest stacks, and draws a flame graph."""

import os
import subprocess
import tempfile
from pathlib import Path

from harness import BUILD, SAMPLER, Java, Profile, Stack, javac
from harness.jvms import system_jvm

FOLDER = BUILD / "demo"
JAVAC_ROOT = "com/sun/tools/javac/Main.main"
SHOWN_STACKS = 3
SHOWN_CALLERS = 4


def profile_javac(path: Path) -> Profile:
    jvm = system_jvm()
    print(f"Profiling javac {jvm.version} as it compiles java.util:\n")
    print(f"    java -agentpath:{os.path.relpath(jvm.agent)}=file={os.path.relpath(path)} ...\n")
    with tempfile.TemporaryDirectory() as folder, Java(jvm, Path(folder)) as java:
        java.run(
            javac.MAIN_CLASS,
            *javac.arguments(jvm, Path(folder)),
            agent=f"file={path}",
            classpath=javac.classpath(jvm),
            build=False,
            stderr=None,
            timeout=600,
        )
    return Profile.read(path)


def abridged(stack: Stack) -> list[str]:
    """The leaf, its nearest callers and the root."""
    leaf_first = list(reversed(stack))
    hidden = len(stack) - SHOWN_CALLERS - 2
    if hidden < 2:
        return leaf_first
    return [*leaf_first[: SHOWN_CALLERS + 1], f"... {hidden} more", stack[0]]


def show_hottest(where: str, profile: Profile, total: int) -> None:
    print(f"The hottest stacks {where} ({profile.total / total:.0%} of the CPU), leaf first:\n")
    for stack, count in profile.stacks.most_common(SHOWN_STACKS):
        leaf, *callers = abridged(stack)
        print(f"{count / total:7.1%}  {leaf}")
        print("".join(f"           {caller}\n" for caller in callers))


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    path, page = FOLDER / "javac.collapsed.gz", FOLDER / "javac.html"
    profile = profile_javac(path)
    show_hottest("in javac", profile.having(JAVAC_ROOT), profile.total)
    show_hottest("in the JVM's own work", profile.without(JAVAC_ROOT), profile.total)
    subprocess.run([SAMPLER, "flame", path, "-o", page], check=True)
    incomplete = profile.incomplete().total
    print(f"{profile.total} samples in {len(profile.stacks)} stacks; {incomplete} incomplete.")
    print(f"Profile:     {os.path.relpath(path)}")
    print(f"Hot methods: {os.path.relpath(SAMPLER)} top {os.path.relpath(path)}")
    print(f"Flame graph: {page.as_uri()}")


if __name__ == "__main__":
    main()

"""Builds the programs and libraries in tests/programs, once for each version of their source.

Java source is for Java 8, unless a comment in it says "Needs JDK N".
"""

import fcntl
import hashlib
import re
import shutil
import subprocess
from pathlib import Path
from typing import Callable, Iterable, Sequence

from .jvms import HOTSPOT, Jvm, installed_jvms, system_jvm
from .paths import PROGRAM_CACHE, PROGRAMS

QUICK_START = ["-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC"]


def find_source(file_name: str) -> Path:
    found = list(PROGRAMS.rglob(file_name))
    if len(found) != 1:
        raise FileNotFoundError(f"{PROGRAMS} holds {len(found)} files named {file_name}, not 1")
    return found[0]


def java_release(source: Path) -> int:
    match = re.search(r"Needs JDK (\d+)", source.read_text())
    return int(match[1]) if match else 8


def compiler_for(release: int) -> Jvm | None:
    suitable = (jvm for jvm in installed_jvms() if jvm.version >= release and jvm.kind == HOTSPOT)
    return next(suitable, None)


def javac_command(release: int) -> list[str]:
    jdk = compiler_for(release)
    if jdk is None:
        raise FileNotFoundError(f"no JDK {release} or later in SAMPLER_TEST_JVMS")
    target = ["--release", str(release)] if jdk.version > 8 else []
    return [str(jdk.tool("javac")), *QUICK_START, *target, "-encoding", "UTF-8", "-g"]


def program_classes(name: str, classpath: Sequence[Path] = ()) -> Path:
    """The folder of classes for the program `name` and the other programs that it uses."""
    return compile_java(_with_dependencies(find_source(f"{name}.java")), classpath)


def compile_java(sources: Sequence[Path], classpath: Sequence[Path] = ()) -> Path:
    """Compiles any source files, such as generated ones, and returns the folder of classes."""
    command = javac_command(max(map(java_release, sources)))
    if classpath:
        command += ["-cp", ":".join(map(str, classpath))]

    def build(folder: Path) -> None:
        _run_compiler([*command, "-d", str(folder), *map(str, sources)])

    return _cached(sources[0].stem, command, sources, build)


def native_library(file_name: str, *flags: str, jvm: Jvm | None = None) -> Path:
    """Builds a C or C++ file as a shared library, optimised and without frame pointers.

    The result is shared between tests: copy it before deleting or changing it.
    """
    jvm = jvm or system_jvm()
    source = find_source(file_name)
    include = system_jvm().home / "include"
    command = [*jvm.cc, "-O2", "-fomit-frame-pointer", "-shared", "-fPIC", "-pthread"]
    command += ["-Wall", "-Wextra", "-Werror", "-D_GNU_SOURCE="]
    command += [f"-I{include}", f"-I{include}/linux", str(source), *flags]
    if source.suffix != ".c":
        command.append("-lstdc++")
    library = f"lib{source.stem}.so"

    def build(folder: Path) -> None:
        _run_compiler([*command, "-o", str(folder / library)])

    return _cached(source.stem, command, [source, *source.parent.glob("*.h")], build) / library


def _with_dependencies(source: Path) -> list[Path]:
    """A program depends on each file, beside it or at the top, whose class its code names."""
    files = [*PROGRAMS.glob("*.java"), *source.parent.glob("*.java")]
    by_class = {file.stem: file for file in files}
    needed = [source]
    for file in needed:
        code = re.sub(r'"(?:\\.|[^"\\\n])*"|/\*.*?\*/|//[^\n]*', "", file.read_text(), flags=re.S)
        named = sorted(by_class.keys() & set(re.findall(r"\w+", code)))
        needed += [by_class[name] for name in named if by_class[name] not in needed]
    return needed


def _cached(
    name: str, command: list[str], inputs: Iterable[Path], build: Callable[[Path], None]
) -> Path:
    digest = hashlib.sha256(repr(command).encode())
    for file in inputs:
        digest.update(file.read_bytes())
    folder = PROGRAM_CACHE / f"{name}-{digest.hexdigest()[:12]}"
    PROGRAM_CACHE.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # tests run in parallel
        if not folder.exists():
            unfinished = Path(f"{folder}.part")
            shutil.rmtree(unfinished, ignore_errors=True)
            unfinished.mkdir()
            build(unfinished)
            unfinished.rename(folder)
    return folder


def _run_compiler(command: list[str]) -> None:
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode != 0:
        raise RuntimeError(f"{' '.join(command)}\n{result.stdout}{result.stderr}")

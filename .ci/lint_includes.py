"""Fails on an include that goes against the order of the folders, or that closes a circle."""

import graphlib
import re
import subprocess
import sys
from pathlib import Path

# Each top-level folder, and the others that it may use.
USES: dict[str, list[str]] = {
    "support": [],
    "arch": ["support"],
    "walker": ["support", "arch"],
    "output": ["support"],
    "agent": ["support", "arch", "walker", "output"],
    "cli": ["support", "output"],
}

# A subfolder may use those in earlier groups. Files beside the subfolders join the group with ".".
LAYERS = {
    "walker": ["elf", "dwarf", "modules", "core", "hotspot", "native", "."],
    "agent": [
        *("base", "options", "store", "threads", "jvm", "capture", "profile", "sources"),
        *("session", "control api ."),
    ],
}

JVM_HEADERS = {"jni.h", "jvmti.h"}
INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)


def layer(path: str) -> int:
    """The file's place in its folder's order; -1 in a subfolder that has none."""
    top, *below = path.split("/")
    name = below[0] if len(below) > 1 else "."
    groups = LAYERS.get(top, [name])
    return next((place for place, group in enumerate(groups) if name in group.split()), -1)


def objection(path: str, included: str) -> str:
    """Why the file may not include that one; empty if it may."""
    top, other = path.split("/")[0], included.split("/")[0]
    if included in JVM_HEADERS and top != "agent":
        return "only agent/ talks JNI or JVMTI"
    if other in USES and other != top and other not in USES[top]:
        return f"{top}/ may not use {other}/"
    if other == top and layer(included) > layer(path):
        return f"that comes later in the order of {top}/"
    return ""


def find_problems(includes: dict[str, list[str]]) -> list[str]:
    problems = [f"{path}: its folder is not in LAYERS" for path in includes if layer(path) < 0]
    problems += [
        f"{path}: includes {included}, but {reason}"
        for path in includes
        for included in includes[path]
        if (reason := objection(path, included))
    ]
    try:
        graphlib.TopologicalSorter(includes).prepare()
    except graphlib.CycleError as error:
        problems.append("headers include each other: " + " <- ".join(error.args[1]))
    return problems


def main() -> int:
    patterns = [f"{folder}/*.[ch]" for folder in USES]
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard", *patterns]
    paths = [Path(line) for line in subprocess.check_output(listing, text=True).splitlines()]
    problems = find_problems(
        {str(path): INCLUDE.findall(path.read_text("utf-8")) for path in paths if path.exists()}
    )
    for problem in problems:
        print(problem)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())

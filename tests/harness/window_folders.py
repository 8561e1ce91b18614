"""Looks at a folder of windows, and at the process that writes them."""

import os
import re
from datetime import datetime
from pathlib import Path

from .java import Process, wait_until
from .profile import Profile

WINDOW_NAME = re.compile(
    r"(?P<start>\d{8}T\d{6}(\.\d{3})?Z)-(?P<host>.+)-(?P<pid>\d+)-(?P<instance>[0-9a-f]{16})"
    r"\.((?P<event>\w+)\.collapsed\.gz|samples)"
)


def windows(folder: Path) -> list[Path]:
    return sorted(folder.glob("*.collapsed.gz"))


def samples_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("*.samples"))


def leftovers(folder: Path) -> list[Path]:
    """Everything that is not a finished window."""
    return [path for path in folder.iterdir() if not WINDOW_NAME.fullmatch(path.name)]


def wait_for_windows(folder: Path, more: int) -> None:
    known = set(windows(folder))
    wait_until(lambda: len(set(windows(folder)) - known) >= more, f"{more} more windows")


def health(folder: Path, key: str) -> list[int]:
    """One number from each window's metadata."""
    return [int(Profile.read(path).metadata.get(key, 0)) for path in windows(folder)]


def span(window: Path) -> tuple[float, float]:
    """The start and end in its metadata, as seconds since 1970."""
    metadata = Profile.read(window).metadata
    start, end = (datetime.fromisoformat(metadata[key]).timestamp() for key in ("start", "end"))
    return start, end


def worker_cpu_seconds(process: Process) -> float:
    """What the process's busiest thread has used."""
    ticks = []
    for task in Path(f"/proc/{process.pid}/task").iterdir():
        try:
            fields = (task / "stat").read_text().rsplit(")", 1)[1].split()
        except (FileNotFoundError, ProcessLookupError):
            continue
        ticks.append(int(fields[11]) + int(fields[12]))
    return max(ticks) / os.sysconf("SC_CLK_TCK")


def wait_for_cpu(process: Process, seconds: float) -> None:
    wait_until(lambda: worker_cpu_seconds(process) >= seconds, f"{seconds} s of CPU time")

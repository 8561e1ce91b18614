"""What a process holds at one moment, as /proc shows it."""

import os
import re
import signal
from dataclasses import dataclass
from pathlib import Path


def _is_perf_event(descriptor: Path) -> bool:
    try:
        return os.readlink(descriptor) == "anon_inode:[perf_event]"
    except FileNotFoundError:  # it has just been closed
        return False


@dataclass(frozen=True)
class Levels:
    resident_kib: int
    descriptors: int
    perf_events: int  # among the descriptors
    timers: int  # those that send SIGPROF
    threads: int
    cpu_seconds: float

    @staticmethod
    def of(pid: int) -> "Levels":
        folder = Path(f"/proc/{pid}")
        status = dict(re.findall(r"(\w+):\s+(\d+)", (folder / "status").read_text()))
        times = (folder / "stat").read_text().rpartition(")")[2].split()[11:13]
        descriptors = list((folder / "fd").iterdir())
        return Levels(
            resident_kib=int(status["VmRSS"]),
            descriptors=len(descriptors),
            perf_events=sum(map(_is_perf_event, descriptors)),
            timers=(folder / "timers").read_text().count(f"signal: {signal.SIGPROF.value}/"),
            threads=int(status["Threads"]),
            cpu_seconds=sum(map(int, times)) / os.sysconf("SC_CLK_TCK"),
        )

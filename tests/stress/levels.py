"""What a process holds at one moment, as /proc shows it."""

import os
import re
import signal
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Levels:
    resident_kib: int
    descriptors: int
    timers: int  # those that send SIGPROF
    threads: int
    cpu_seconds: float

    @staticmethod
    def of(pid: int) -> "Levels":
        folder = Path(f"/proc/{pid}")
        status = dict(re.findall(r"(\w+):\s+(\d+)", (folder / "status").read_text()))
        times = (folder / "stat").read_text().rpartition(")")[2].split()[11:13]
        return Levels(
            resident_kib=int(status["VmRSS"]),
            descriptors=len(os.listdir(folder / "fd")),
            timers=(folder / "timers").read_text().count(f"signal: {signal.SIGPROF.value}/"),
            threads=int(status["Threads"]),
            cpu_seconds=sum(map(int, times)) / os.sysconf("SC_CLK_TCK"),
        )

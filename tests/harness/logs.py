"""Writes windows with the times of their samples, whose content a test knows exactly."""

import subprocess
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from .paths import BUILD
from .windows import NOON, UNITS

WRITE_LOG = BUILD / "tests" / "logs" / "write_log"
INTERVAL = 0.01
JOINED, CONTINUES = 1, 2
SNAPSHOT, DETAIL_ONLY, STATE_LEAF = 1, 2, 4
TRAITS = {"wall": STATE_LEAF, "live": SNAPSHOT, "pause": DETAIL_ONLY, "holder": DETAIL_ONLY}
LOG_UNITS = {**UNITS, "pause": "nanoseconds", "holder": "nanoseconds"}


def micros(seconds: float) -> int:
    return round(seconds * 1e6)


def micros_at(seconds: float) -> int:
    return int(NOON.timestamp()) * 1_000_000 + micros(seconds)


def thread_id(name: str) -> int:
    return sum(name.encode())


class Log:
    """One window. Times are seconds after NOON."""

    def __init__(self, start: float = 0, seconds: float = 60, instance: int = 1, **metadata: str):
        self.start, self.end, self.instance = start, start + seconds, f"{instance:016x}"
        times = {
            "start": f"{self._at(start):%FT%T.%fZ}",
            "end": f"{self._at(self.end):%FT%T.%fZ}",
            "instance": self.instance,
        }
        pairs = [text for pair in {**times, **metadata}.items() for text in pair]
        self.lines: list[list[object]] = [["log", *pairs]]
        self.events: set[str] = set()

    @staticmethod
    def _at(seconds: float) -> datetime:
        return NOON + timedelta(seconds=seconds)

    def event(self, name: str) -> "Log":
        if name not in self.events:
            self.events.add(name)
            unit = LOG_UNITS.get(name, "bytes")
            interval = {"intervals": 10_000_000, "bytes": 1024}.get(unit, 0)
            self.lines.append(["event", name, TRAITS.get(name, 0), "unit", unit])
            self.lines[-1] += ["interval", interval]
        return self

    def row(
        self,
        event: str,
        time: float,
        stack: str,
        weight: int = 1,
        *,
        duration: float = 0,
        thread: str = "main",
        peer: str = "",
        labels: str = "",
        state: str = "",
        flags: int = 0,
        trace: int = 0,
    ) -> "Log":
        self.event(event)
        threads = [thread, thread_id(thread), peer, thread_id(peer)]
        self.lines.append(["row", event, micros_at(time), micros(duration), weight, stack, labels])
        self.lines[-1] += [*threads, state, flags, trace]
        return self

    def wait(self, event: str, start: float, end: float, stack: str, **columns: Any) -> "Log":
        """Adds what this window sees of the wait, if anything."""
        seen = min(end, self.end) - max(start, self.start)
        if seen > 0:
            weight = round(seen / INTERVAL) if event == "wall" else micros(seen) * 1000
            flags = CONTINUES if end > self.end else 0
            duration = min(end, self.end) - start
            self.row(event, start, stack, weight, duration=duration, flags=flags, **columns)
        return self.event(event)

    def request(self, trace: int, name: str, start: float, end: float) -> "Log":
        """Adds the request if it ends in this window."""
        if self.start <= end < self.end:
            self.lines.append(["request", trace, micros_at(start), micros(end - start), name])
        return self

    def count(self, name: str, seconds: float) -> "Log":
        """Adds one request to the histogram, which has every request, sampled or not."""
        self.lines.append(["count", name, micros(seconds)])
        return self

    def reading(self, time: float, cpu: float, throttled: float = 0) -> "Log":
        self.lines.append(["reading", micros_at(time), micros(1), micros(cpu), micros(throttled)])
        return self

    def write(self, folder: Path) -> Path:
        folder.mkdir(exist_ok=True)
        path = folder / f"{self._at(self.start):%Y%m%dT%H%M%SZ}-host-1-{self.instance}.samples"
        text = "".join("\t".join(map(str, line)) + "\n" for line in self.lines)
        path.write_bytes(subprocess.check_output([WRITE_LOG], input=text.encode()))
        return path

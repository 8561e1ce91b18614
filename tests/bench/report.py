"""Command lines, tables and statistics for the measurements."""

import argparse
import os
import platform
import re
import statistics
import sys
from pathlib import Path
from typing import Iterable, Sequence

from harness import HOTSPOT, Jvm, installed_jvms

from .profilers import PEER_VERSION


def parse_arguments(parser: argparse.ArgumentParser, names: list[str]) -> argparse.Namespace:
    """Adds `names`, what to measure, and `jvms`, where."""
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of: {' '.join(names)}")
    parser.add_argument("--jdk", type=int, action="append", help="a JDK's version; may be repeated")
    arguments = parser.parse_args()
    for name in set(arguments.names) - set(names):
        parser.error(f"unknown name '{name}': choose from {' '.join(names)}")
    arguments.names = arguments.names or names
    jvms = [jvm for jvm in installed_jvms() if jvm.kind == HOTSPOT]
    for version in set(arguments.jdk or []) - {jvm.version for jvm in jvms}:
        parser.error(f"JDK {version} is neither the system's nor in SAMPLER_TEST_JVMS")
    arguments.jvms = [jvm for jvm in jvms if jvm.version in (arguments.jdk or [jvm.version])]
    return arguments


def describe_machine(jvms: Sequence[Jvm]) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, "
        f"Linux {platform.release().split('-')[0]}, load {os.getloadavg()[0]:.1f} at the start; "
        f"JDK {', '.join(str(jvm.version) for jvm in jvms)}; async-profiler {PEER_VERSION}."
    )


def progress(text: str) -> None:
    """Goes to standard error, so that standard output is the tables alone."""
    print(text, file=sys.stderr, flush=True)


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints Markdown that also lines up in a terminal."""
    cells = [[str(cell) for cell in row] for row in rows]
    if not cells:
        return
    widths = [max(3, *map(len, column)) for column in zip(header, *cells)]
    print(f"\n### {title}\n")
    for row in [header, ["-" * width for width in widths], *cells]:
        print("|", " | ".join(cell.ljust(width) for cell, width in zip(row, widths)), "|")
    sys.stdout.flush()


def figure(value: float) -> str:
    """Two or three significant digits, and never an exponent."""
    decimals = next((n for n, limit in enumerate([100, 10, 0.1, 0.01]) if abs(value) >= limit), 4)
    return f"{value:.{decimals}f}" if value else "0"


def with_spread(values: Sequence[float], unit: str = "") -> str:
    """The median, then the least and the greatest."""
    median = figure(statistics.median(values)) + unit
    return f"{median} ({figure(min(values))} to {figure(max(values))})" if values[1:] else median


def percentile(values: Sequence[float], percent: float) -> float:
    return sorted(values)[min(len(values) - 1, int(len(values) * percent / 100))]


def median_with_interval(values: Sequence[float]) -> tuple[float, float, float]:
    """The median, and the ends of its 95% confidence interval, whatever the distribution."""
    reach = 100 * statistics.NormalDist().inv_cdf(0.975) / 2 / len(values) ** 0.5
    low, high = (percentile(values, max(0, 50 + side * reach)) for side in (-1, 1))
    return statistics.median(values), low, high


def verdict(target: str, met: bool) -> str:
    return f"{target}: {'met' if met else 'MISSED'}"

"""Times queries over a day of copies of one real window, and over ten days.

Run with: PYTHONPATH=tests python3 -m bench.queries WINDOW.samples
"""

import argparse
import os
import subprocess
import tempfile
from datetime import datetime, timedelta, timezone
from pathlib import Path

from harness import SAMPLER
from harness.paths import BUILD

from .merge import measure
from .report import figure, print_table, progress

REPEAT_WINDOW = BUILD / "tests" / "logs" / "repeat_window"
WINDOWS_A_DAY = 1440
NAME_TIME = "%Y%m%dT%H%M%SZ"
QUERIES = [
    "top",
    "top --by thread",
    "top --by line",
    "top --include *.get*",
    "top -e wall --longer-than 200ms",
    "top -e live",
    "samples --longer-than 200ms",
    "merge -o sum.collapsed.gz",
]


def fill(folder: Path, window: Path, days: int) -> datetime:
    """Returns the start of a window in the middle. Each has its collapsed files' names too."""
    folder.mkdir()
    with window.open("rb") as source:
        subprocess.run([REPEAT_WINDOW, folder, str(days * WINDOWS_A_DAY)], stdin=source, check=True)
    windows = sorted(folder.iterdir())
    for path in windows:
        for event in "cpu", "wall", "alloc", "live", "lock":
            os.link(path, path.with_suffix(f".{event}.collapsed.gz"))
    middle = windows[len(windows) // 2].name.split("-")[0]
    return datetime.strptime(middle, NAME_TIME).replace(tzinfo=timezone.utc)


def cost(query: str, folder: Path, *options: str) -> str:
    try:
        seconds, mebibytes = measure([str(SAMPLER), *query.split(), str(folder), *options])
    except subprocess.CalledProcessError as failure:
        if b"the input has no" not in failure.stderr:
            raise
        return "not recorded"
    return f"{seconds:.2f} s, {figure(mebibytes)} MiB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("window", type=Path, help="a .samples file of one minute")
    parser.add_argument("--days", type=int, action="append", help="1 and 10 by default")
    parser.add_argument("--query", action="append", help="in place of the usual ones")
    arguments = parser.parse_args()
    window = arguments.window.resolve()
    for days in arguments.days or [1, 10]:
        with tempfile.TemporaryDirectory() as name:
            os.chdir(name)
            folder = Path(name) / "windows"
            progress(f"Writing {days * WINDOWS_A_DAY} windows")
            start = fill(folder, window, days) + timedelta(seconds=30)
            minute = [
                "--from",
                start.isoformat(),
                "--to",
                (start + timedelta(minutes=1)).isoformat(),
            ]
            rows = [
                [query, cost(query, folder), cost(query, folder, *minute)]
                for query in arguments.query or QUERIES
            ]
        title = f"{days} days of {window.stat().st_size // 1000} kB windows: CPU and peak memory"
        print_table(title, ["Query", "All of it", "One minute"], rows)


if __name__ == "__main__":
    main()

"""What `wall` adds to the CPU time of a JVM with many threads, in percent of one core.

Run with: PYTHONPATH=tests python3 -m bench.many_threads
"""

import argparse
import tempfile
import time
from pathlib import Path

from harness import Java

from .report import figure, parse_arguments, print_table, progress

WARM_UP = 6
SECONDS = 5
LIFE = WARM_UP + SECONDS + 1
CASES: dict[str, tuple[str, list[object]]] = {
    "idle": ("2,000 idle threads", ["Crowd", 2000]),
    "waking": ("4,800 threads that wake twice a second", ["Wakers", 4800, LIFE]),
    "pool": ("200 threads, 300 requests a second", ["Pool", 300, LIFE]),
}


def cpu_times(pid: int) -> tuple[float, float]:
    """In seconds: of the process, and of the agent's own threads."""
    own = sum(
        int((task / "schedstat").read_text().split()[0])
        for task in Path(f"/proc/{pid}/task").iterdir()
        if is_agents(task)
    )
    return time.clock_gettime(~pid << 3 | 2), own / 1e9


def is_agents(task: Path) -> bool:
    try:
        return (task / "comm").read_text().startswith("sampler ")
    except OSError:
        return False


def measure(java: Java, program: list[object], agent: str) -> list[float]:
    process = java.start(str(program[0]), *program[1:], agent=agent)
    process.wait_for_output("ready")
    time.sleep(WARM_UP)
    start, before = time.monotonic(), cpu_times(process.pid)
    time.sleep(SECONDS)
    length, after = time.monotonic() - start, cpu_times(process.pid)
    process.kill()
    return [100 * (end - begin) / length for begin, end in zip(before, after)]


def main() -> None:
    arguments = parse_arguments(argparse.ArgumentParser(description=__doc__), list(CASES))
    rows = []
    with tempfile.TemporaryDirectory() as folder, Java(arguments.jvms[0], Path(folder)) as java:
        for title, program in (CASES[name] for name in arguments.names):
            progress(title)
            without, _ = measure(java, program, "standby")
            with_wall, own = measure(java, program, "dir=out,event=wall")
            rows.append([title, *map(figure, [without, with_wall, with_wall - without, own])])
    header = ["Program", "standby", "wall", "Added", "Of that, the agent's threads"]
    print_table("Percent of a core", header, rows)


if __name__ == "__main__":
    main()

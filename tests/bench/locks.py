"""What `lock` costs virtual threads, against `standby`, on each JDK that has them.

Run with: PYTHONPATH=tests python3 -m bench.locks [RUNS]
"""

import argparse
import tempfile
from pathlib import Path

from harness.java import Java
from harness.jvms import installed_jvms

from .report import print_table

FLAGS = [
    "-Djdk.virtualThreadScheduler.parallelism=1",
    "-Xms400m",
    "-Xmx400m",
    "-XX:+AlwaysPreTouch",
]
CASES = {"yield": "A yield, ns", "handoff": "A hand-off, ns", "parked": "100,000 parked, KiB"}
AGENTS = ["standby", "event=lock,file=locks.samples"]


def least_costs(java: Java, case: str, runs: int) -> list[int]:
    """The agents take turns, so that a change in the machine's load meets both."""
    rounds = [
        [java.run("LockCosts", case, agent=agent, flags=FLAGS).figures["cost"] for agent in AGENTS]
        for _ in range(runs)
    ]
    return [min(costs) for costs in zip(*rounds, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=int, nargs="?", default=3)
    runs = parser.parse_args().runs
    rows = []
    for jvm in (jvm for jvm in installed_jvms() if jvm.version >= 21):
        with tempfile.TemporaryDirectory() as folder, Java(jvm, Path(folder)) as java:
            for case, title in CASES.items():
                standby, lock = least_costs(java, case, runs)
                rows.append([jvm.name, title, str(standby), str(lock), f"{lock / standby:.2f}"])
    print_table(
        "What lock costs virtual threads", ["JDK", "Case", "standby", "lock", "Ratio"], rows
    )


if __name__ == "__main__":
    main()

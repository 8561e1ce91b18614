"""What `wall` costs with many parked virtual threads, and how near its total is to the truth.

Usage: PYTHONPATH=tests python3 -m bench.virtual_threads [SECONDS]
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import SAMPLER, Java
from harness.marks import JvmChoice

COUNTS = (0, 500, 100_000)
INTERVAL = 0.05


def agent_cpu_seconds(pid: int) -> float:
    tasks = Path(f"/proc/{pid}/task").iterdir()
    own = [task for task in tasks if (task / "comm").read_text().startswith("sampler")]
    return sum(int((task / "schedstat").read_text().split()[0]) for task in own) / 1e9


def sampler(*words: object) -> str:
    return subprocess.check_output([SAMPLER, *map(str, words)], text=True, stderr=subprocess.PIPE)


def measure(java: Java, count: int, seconds: float) -> str:
    output = java.folder / f"{count}.samples"
    process = java.start("ParkedCrowd", count, agent=f"wall,file={output}", flags=["-Xmx2g"])
    process.wait_for_output("parked")
    time.sleep(6)  # the agent wakes more often at first
    start, before = time.time(), agent_cpu_seconds(process.pid)
    time.sleep(seconds)
    end, used = time.time(), agent_cpu_seconds(process.pid) - before
    memory = json.loads(sampler("status", process.pid, "--json"))["memory_bytes"]
    process.send_line()
    process.finish(stdout=".*")
    span = [time.strftime("%FT%TZ", time.gmtime(int(moment))) for moment in (start, end)]
    parked = ["-e", "wall", "-I", "ParkedCrowd.layer", "--from", span[0], "--to", span[1]]
    rows = sampler("samples", output, *parked, "--json").splitlines() if count else []
    found = sum(json.loads(row)["value"] for row in rows) * INTERVAL / (int(end) - int(start))
    return f"| {count:,} | {used / (end - start):.2%} | {memory / 2**20:.1f} MiB | {found:,.0f} |"


def main() -> None:
    seconds = float(sys.argv[1]) if len(sys.argv) > 1 else 20
    print("| Parked threads | Of a core | The agent's memory | Threads counted |")
    with tempfile.TemporaryDirectory() as folder:
        with Java(JvmChoice(since=21, prefer=25).jvms()[0], Path(folder)) as java:
            for count in COUNTS:
                print(measure(java, count, seconds), flush=True)


if __name__ == "__main__":
    main()

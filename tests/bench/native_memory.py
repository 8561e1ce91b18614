"""What nativemem adds to a malloc and a free.

Usage: PYTHONPATH=tests python3 -m bench.native_memory
"""

import tempfile
from pathlib import Path
from typing import Mapping

from harness import Java
from harness.allocators import LIBRARIES, preloading
from harness.jvms import system_jvm

from .profilers import async_profiler_library

BLOCK_BYTES = 64
RUNS = 3


def pair_nanos(java: Java, flags: list[str], env: Mapping[str, str]) -> float:
    library = java.library("native_sites.cpp", "-std=c++17", "-Wno-error")
    process = java.start("NativeSites", library, flags=flags, env=env)
    process.send_line(f"time {BLOCK_BYTES}")
    return process.finish().figures["picos"] / 1000


def setups(java: Java) -> dict[str, list[str]]:
    ours = f"-agentpath:{java.jvm.agent}=strict,file=run.samples,event=nativemem,cpulimit=100%"
    peer = f"-agentpath:{async_profiler_library()}=start,quiet,file=run.jfr"
    return {
        "none": [],
        "sampler, nothing sampled": [f"{ours},nativemem=1g"],
        "async-profiler, nothing sampled, nofree": [f"{peer},nativemem=1g,nofree"],
        "sampler, 128k": [f"{ours},nativemem=128k"],
        "async-profiler, 128k, nofree": [f"{peer},nativemem=128k,nofree"],
        "async-profiler, 128k, with the frees that leaks need": [f"{peer},nativemem=128k"],
    }


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Java(system_jvm(), Path(folder)) as java:
        for allocator in LIBRARIES:
            if (env := preloading(allocator)) is None:
                print(f"{allocator} is not installed")
                continue
            times = {
                name: min(pair_nanos(java, flags, env) for _ in range(RUNS))
                for name, flags in setups(java).items()
            }
            plain = times.pop("none")
            print(f"{allocator}: {plain:.1f} ns for a malloc and a free of {BLOCK_BYTES} bytes")
            for name, nanos in times.items():
                print(f"  {nanos - plain:+7.1f} ns  {name}", flush=True)


if __name__ == "__main__":
    main()

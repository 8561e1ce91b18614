"""Profiles a Spring Boot service continuously, with all events, and checks that nothing grows."""

import argparse
import signal
import subprocess
import sys
import time
from dataclasses import asdict
from pathlib import Path

from bench.workloads import SHOP
from harness import Java, Jvm, Process, Profile, wait_until
from harness.marks import JvmChoice
from harness.paths import SAMPLER

from .levels import Levels
from .scenarios import agent_status

EVENTS = ("cpu", "wall", "alloc", "live", "lock", "nativemem", "nativelive")
WINDOW_SECONDS, KEPT_MINUTES = 10, 15
OPTIONS = (
    f"dir=windows,loop={WINDOW_SECONDS}s,maxage={KEPT_MINUTES}min,"
    "wall,alloc=64k,live,lock=0,nativemem,threads,lines"
)
FIXED_HEAP = ["-Xms256m", "-Xmx256m", "-XX:+AlwaysPreTouch", "-XX:+UseG1GC"]
# How far the second half's peak may lie above the first's. Peaks, because the lanes' caches take up
# to three quarters of an hour to fill, and then start afresh.
ALLOWED_GROWTH = {"resident_kib": 8192, "agent_kib": 1024, "descriptors": 2, "timers": 2}
# A sample is dropped, and counted, when every lane's holder is waiting for a core.
ALLOWED_DROPS = 0.0001

Reading = dict[str, float]


def read(server: Process, minute: int) -> Reading:
    levels = Levels.of(server.pid)
    status = agent_status(server.pid)
    session = status["sessions"][0]
    counts = {key: session[key] for key in ("samples", "dropped", "incomplete", "dropped_windows")}
    return {"minute": minute, **asdict(levels), "agent_kib": status["memory_bytes"] >> 10, **counts}


def watch(server: Process, url: str, minutes: int) -> list[Reading]:
    script = Path(__file__).with_name("paced.lua")
    command = ["wrk", "-t1", "-c4", f"-d{minutes}m", "--timeout=60s", f"--script={script}", url]
    start = time.monotonic()
    readings = []
    with subprocess.Popen(command) as wrk:
        try:
            for minute in range(1, minutes + 1):
                time.sleep(max(0, start + 60 * minute - 1 - time.monotonic()))
                readings.append(read(server, minute))
                print(*(f"{key}={value}" for key, value in readings[-1].items()), flush=True)
        finally:
            wrk.send_signal(signal.SIGINT)
    return readings


def is_flat(readings: list[Reading]) -> bool:
    half = len(readings) // 2
    flat = True
    for key, allowed in ALLOWED_GROWTH.items():
        early = max(reading[key] for reading in readings[:half])
        late = max(reading[key] for reading in readings[half:])
        print(f"{key}: up to {early:g} in the first half, and {late:g} in the second")
        flat = flat and late - early <= allowed
    return flat


def check_windows(folder: Path) -> None:
    for event in EVENTS:
        windows = sorted(folder.glob(f"*.{event}.collapsed.gz"))
        profile = Profile.read(*windows)
        print(f"{event}: {len(windows)} windows, {profile.total} in {len(profile.stacks)} stacks")
        assert profile.total, f"no {event} samples"
        assert len(windows) <= (KEPT_MINUTES + 1) * 60 / WINDOW_SECONDS, "old windows were kept"
    spans = subprocess.check_output([SAMPLER, "spans", folder], text=True)
    print(spans, end="")
    assert "GET /cart/{id}" in spans and "GET /report" in spans


def soak(jvm: Jvm, folder: Path, minutes: int) -> bool:
    folder.mkdir(parents=True)
    launch = SHOP.prepare(jvm, folder)
    assert launch.url
    with Java(jvm, folder) as java:
        server = java.start(
            launch.main_class,
            *launch.arguments,
            agent=OPTIONS,
            flags=[*FIXED_HEAP, *launch.flags],
            classpath=launch.classpath,
            build=False,
        )
        wait_until(lambda: "serving" in server.stdout, "the service", timeout=600)
        readings = watch(server, launch.url, minutes)
        server.send_signal(signal.SIGTERM)
        result = server.finish(status=143, stderr=None)
    assert "[sampler]" not in result.stderr, result.stderr
    check_windows(folder / "windows")
    last = readings[-1]
    is_whole = last["dropped"] <= ALLOWED_DROPS * last["samples"] and not last["dropped_windows"]
    return is_flat(readings) and is_whole


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new folder, for the windows and logs")
    parser.add_argument(
        "--minutes", type=int, default=120, help="at least 4; under 90, it is all warm-up"
    )
    arguments = parser.parse_args()
    if arguments.minutes < 4:
        parser.error("--minutes must be at least 4")
    jvm = JvmChoice(since=SHOP.since, prefer=25).jvms()[0]
    print(f"Spring Boot on {jvm.name} with {OPTIONS}", flush=True)
    passed = soak(jvm, arguments.folder.resolve(), arguments.minutes)
    print("passed" if passed else "FAILED")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())

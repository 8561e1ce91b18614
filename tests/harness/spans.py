"""Checks recordings against the truth that tests/programs/spans/Truth.java makes known."""

import json
import re
import subprocess
from collections import Counter
from pathlib import Path
from typing import Any, Sequence

from .java import Java, Result
from .maven import MavenError, maven_jars
from .paths import BUILD, SAMPLER

OTEL_JAR = BUILD / "sampler-otel.jar"
OTEL_AGENT = "io.opentelemetry.javaagent:opentelemetry-javaagent:2.34.0"
OTEL_SDK = "io.opentelemetry:opentelemetry-sdk-trace:1.68.0"
SPRING = [
    "org.springframework.boot:spring-boot-starter-web:3.4.5",
    "org.springframework.boot:spring-boot-starter-jdbc:3.4.5",
    "com.h2database:h2:2.3.232",
    "org.slf4j:slf4j-api:2.0.17",  # as Spring Boot pins it; HikariCP would bring an older one
]
# Nothing leaves the process, and no cloud's metadata service is asked.
OTEL_OFFLINE = [
    *(f"-Dotel.{signal}.exporter=none" for signal in ("traces", "metrics", "logs")),
    "-Dotel.java.enabled.resource.providers=none",
    "-Dotel.javaagent.logging=none",
]


def jars_or_skip(*artifacts: str) -> list[Path]:
    import pytest  # here, so that the benchmarks do not need it

    if not OTEL_JAR.exists():
        pytest.skip("sampler-otel.jar was not built")
    try:
        return maven_jars(*artifacts)
    except MavenError as problem:
        raise pytest.skip.Exception(str(problem)) from None


def otel_sdk() -> list[Path]:
    return jars_or_skip(OTEL_SDK)


def otel_agent_flags() -> list[str]:
    """For OpenTelemetry's agent, sampling no trace, with our jar."""
    if not OTEL_JAR.exists():
        raise FileNotFoundError(f"{OTEL_JAR} was not built: run make jars")
    return [
        f"-javaagent:{maven_jars(OTEL_AGENT)[0]}",
        f"-Dotel.javaagent.extensions={OTEL_JAR}",
        "-Dotel.traces.sampler=always_off",
        "-Xshare:off",  # or the JVM warns of what that agent adds to the boot class path
        *OTEL_OFFLINE,
    ]


def otel_agent(classpath: Sequence[Path] = ()) -> dict[str, Any]:
    """The arguments of Java.run() for a short run under OpenTelemetry's agent."""
    jars_or_skip(OTEL_AGENT)
    flags = [*otel_agent_flags(), "-XX:TieredStopAtLevel=1"]
    return {"flags": flags, "classpath": [*classpath, *otel_sdk()]}


def run_recorded(java: Java, *command: Any, options: str = "", **rest: Any) -> tuple[Result, Path]:
    """Without `options`, it samples every event densely."""
    allocations = ",alloc=64k,live" if java.jvm.version > 8 else ""
    path = java.folder / "run.samples"
    agent = f"file={path},{options or 'interval=1ms,wall=2ms,lock=0' + allocations}"
    # Inlined at two depths, it can be credited to the wrong one, which spells another number.
    apart = ["-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,Truth::leaf"]
    rest["flags"] = [*rest.get("flags", ()), *apart]
    return java.run(*command, agent=agent, **rest), path


def read_samples(path: Path, *filters: str) -> list[dict[str, Any]]:
    command = [str(SAMPLER), "samples", str(path), "--json", *filters]
    listing = subprocess.check_output(command, text=True)
    # A snapshot is listed only by name, and there may be none.
    listing += subprocess.run([*command, "-e", "live"], capture_output=True, text=True).stdout
    return [json.loads(line) for line in listing.splitlines()]


def number_in(frames: list[str]) -> int | None:
    if "Truth.leaf" not in frames or any(frame.startswith("[incomplete") for frame in frames):
        return None
    bits = [frame == "Truth.one" for frame in frames if frame in ("Truth.zero", "Truth.one")]
    return sum(bit << place for place, bit in enumerate(bits))


def is_carriers_errand(sample: dict[str, Any]) -> bool:
    """Before JDK 24 a virtual thread acts as its carrier while it parks or wakes another."""
    frames = sample["stack"][sample["stack"].index("Truth.leaf") :]
    is_in_scheduler = any(frame.startswith("java/lang/VirtualThread.") for frame in frames)
    return is_in_scheduler and "virtual" not in sample and "trace_id" not in sample


def check_truth(stdout: str, path: Path, all_end: bool = True) -> Counter[str]:
    """Every sample in numbered work must bear that work's ids and name, and no others.

    Gives the number checked of each event, and under "none" of those that rightly have no span.
    """
    truth: dict[int, tuple[str | None, ...]] = {0: (None, None, None)}
    for digits, name, trace, span in re.findall(r"^span (\d+) (.+) (\w+) (\w+)$", stdout, re.M):
        truth[int(digits)] = (trace, span, name) if int(trace, 16) else truth[0]
    checked: Counter[str] = Counter()
    for sample in read_samples(path, "--include", "Truth.leaf"):
        number = number_in(sample["stack"])
        if number is None or is_carriers_errand(sample):
            continue
        found = (sample.get("trace_id"), sample.get("span_id"), sample.get("request"))
        compared = 3 if all_end or found[2] else 2
        assert found[:compared] == truth[number][:compared], f"{truth[number]} is not in {sample}"
        checked[sample["event"] if found[0] else "none"] += 1
    return checked

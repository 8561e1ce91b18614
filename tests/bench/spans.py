"""What following spans costs. Usage: PYTHONPATH=tests python3 -m bench.spans [SECONDS OF LOAD]"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import BUILD, SAMPLER, Java, Result, installed_jvms
from harness.maven import maven_jars
from harness.spans import OTEL_JAR, OTEL_SDK

STEPS = {
    "own": ("A switch with Span.enter", 2),
    "plain": ("A switch of OpenTelemetry's context, without our jar", 2),
    "otel": ("The same, with it", 2),
    "request": ("A whole request with Sampler.span", 1),
}


def run(java: Java, *arguments: object) -> Result:
    classpath = [BUILD / "sampler.jar", OTEL_JAR, *maven_jars(OTEL_SDK)]
    return java.run("SpanCost", *arguments, agent="file=run.samples", classpath=classpath)


def report_switches(java: Java) -> None:
    for threads in ["platform", "virtual"][: 2 if java.jvm.version >= 21 else 1]:
        for step, (title, parts) in STEPS.items():
            figures = run(java, step, threads).figures
            nanos, size = figures["picos"] / 1000 / parts, figures["bytes"] / parts
            print(f"{nanos:6.1f} ns {size:4.0f} bytes  {title}, on a {threads} thread")


def report_load(java: Java, seconds: int) -> None:
    run(java, "load", seconds)
    path = java.folder / "run.samples"
    print(f"{path.stat().st_size} bytes for {seconds} s of 20,000 requests a second")
    summary = subprocess.check_output([SAMPLER, "top", path], text=True)
    print(re.split(r"\n\n", summary)[0])


def main() -> None:
    jvm = max(installed_jvms(), key=lambda jvm: jvm.version)
    print(f"JDK {jvm.version}")
    with tempfile.TemporaryDirectory() as folder, Java(jvm, Path(folder)) as java:
        report_switches(java)
        report_load(java, int(sys.argv[1]) if len(sys.argv) > 1 else 60)


if __name__ == "__main__":
    main()

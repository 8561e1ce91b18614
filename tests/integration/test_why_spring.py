"""`why` on a real Spring Boot service under OpenTelemetry's agent, with planted faults.

`make test-why` sets SAMPLER_WHY_IN_FULL, for five times the requests, on both kinds of thread.
"""

import json
import os

import pytest

from harness.marks import one_jvm
from harness.programs import program_classes
from harness.spans import SPRING, jars_or_skip, otel_agent

IN_FULL = "SAMPLER_WHY_IN_FULL" in os.environ
REQUESTS, FAULT_MILLIS = (4000, 200) if IN_FULL else (800, 500)
NAME = "GET /cart/{id}"
PLANTED = {
    "sleep": {"activity": "sleep", "method": "shop/Shop.checkFraud"},
    "pool": {
        "activity": "pool",
        "method": "shop/Shop.priceOf",
        "subject": "com/zaxxer/hikari/pool/HikariPool.getConnection",
    },
    "lock": {"activity": "lock", "method": "shop/Shop.nameOf"},
    "cpu": {"activity": "running", "method": "shop/Shop.isCoupon"},
    "gc": {"activity": "pause", "subject": "Full GC (G1CollectFull)"},
}


@one_jvm(since=21, prefer=25)
@pytest.mark.parametrize("threads", ["platform", "virtual"] if IN_FULL else ["platform"])
def test_the_planted_cause_comes_first(java, sampler, threads):
    libraries = jars_or_skip(*SPRING)
    flags = [*otel_agent()["flags"], "-XX:+UseG1GC", "-Xmx512m"]
    flags.append(f"-Dspring.threads.virtual.enabled={threads == 'virtual'}")
    if IN_FULL:
        flags.remove("-XX:TieredStopAtLevel=1")
    figures = java.run(
        "shop.Shop",
        *[REQUESTS, FAULT_MILLIS, "warm", *PLANTED, "none"],
        agent="dir=out,loop=10s,lock," + ("wall" if IN_FULL else "wall=20ms"),
        flags=flags,
        classpath=[program_classes("Shop", libraries), *libraries],
        build=False,
        stderr=None,
        timeout=600,
    ).figures

    def ask(command, phase, *options):
        start, end = (f"@{figures[phase + edge] / 1000:.3f}" for edge in ["Start", "End"])
        return sampler(
            command, "out", "--from", start, "--to", end, "--span", NAME, *options
        ).stdout

    (row,) = json.loads(sampler("spans", "out", "--span", NAME, "--json").stdout)["rows"]
    assert row["count"] == REQUESTS * (len(PLANTED) + 2)
    answers = {}
    for phase in [*PLANTED, "none"]:
        print(f"{threads} threads, {phase}:\n{ask('why', phase)}")
        answers[phase] = json.loads(ask("why", phase, "--json"))["causes"]

    for phase, expected in PLANTED.items():
        # Beside other tests, a wait for a processor is a true cause that nobody planted.
        causes = [each for each in answers[phase] if IN_FULL or each["activity"] != "processor"]
        assert causes and expected.items() <= causes[0].items(), (phase, causes)
        story = json.loads(
            sampler("why", "out", "--trace", causes[0]["traces"][0], "--json").stdout
        )
        assert expected["activity"] in {scene["activity"] for scene in story["story"]}
        if phase == "lock":
            holder = causes[0]["holder"]
            assert holder["thread"] == "job-*" and "shop/Shop.rebuildCatalog" in holder["stack"]
    # Starvation can make any wait long, but not as long as a fault.
    assert not [
        each for each in answers["none"] if IN_FULL or each["extra_us"] > FAULT_MILLIS * 500
    ]

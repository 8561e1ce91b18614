"""Samples are tied to the request that they were taken in, by Sampler.span or OpenTelemetry."""

import json
import re
from collections import Counter

import pytest

from harness import BUILD, every_jvm, oldest_and_newest_jvm, one_jvm
from harness.spans import OTEL_JAR, check_truth, otel_agent, otel_sdk, read_samples, run_recorded

JAR = BUILD / "sampler.jar"
NO_TRACE = "0" * 32
pytestmark = pytest.mark.skipif(not JAR.exists(), reason="sampler.jar was not built")


def record(java, program, *args, **arguments):
    return run_recorded(java, program, *args, **{"classpath": [JAR], **arguments})


@oldest_and_newest_jvm()
def test_every_event_bears_its_span(java, jvm):
    result, path = record(java, "Spanned", "platform", 60)
    events = {"cpu", "wall", "lock", "none"} | ({"alloc", "live"} if jvm.version > 8 else set())
    assert check_truth(result.stdout, path).keys() >= events


@every_jvm(since=21)
def test_spans_follow_virtual_threads(java):
    result, path = record(java, "Spanned", "virtual", 60)
    assert check_truth(result.stdout, path).keys() >= {"cpu", "wall", "alloc", "live", "none"}


@one_jvm(since=21)
def test_a_crowd_of_virtual_threads_has_room_for_its_spans(java, sampler):
    result, path = record(java, "SpanEdges", "crowd", 40_000, options="interval=1ms")
    assert check_truth(result.stdout, path).keys() == {"cpu", "none"}
    assert "without their span" not in sampler("top", path).stdout


def test_a_switch_is_whole_and_allocates_nothing(java):
    result, path = record(java, "SpanEdges", "switching", 1000, options="interval=1ms,wall=1ms")
    declared = set(re.findall(r"span \d+ (\w+) (\w+) (\w+)", result.stdout))
    seen = Counter(
        (sample.get("request"), sample["trace_id"], sample["span_id"])
        for sample in read_samples(path)
        if "trace_id" in sample
    )
    assert set(seen) == declared and min(seen.values()) > 5
    assert result.figures["switches"] > 100_000 > result.figures["bytes"]


def test_a_flood_of_requests_and_names_is_counted_but_not_kept(java, sampler):
    result, path = record(java, "SpanEdges", "flood", 60_000, options="interval=10ms")
    listing = json.loads(sampler("spans", path, "--json", "--limit", 1000).stdout)
    rows = {row["name"]: row for row in listing["rows"]}
    assert rows["GET /cart"]["count"] == 45_000
    assert rows["late|_é"]["count"] == 9
    assert sum(row["count"] for row in rows.values()) == 60_010
    assert 400 < len(rows) <= 501
    slowest = {request["trace_id"] for request in rows["GET /cart"]["slowest"]}
    assert len(slowest & set(re.findall(r"slow (\w+)", result.stdout))) >= 2
    assert f"too many names, so {rows['[other]']['count']} of" in sampler("top", path).stdout
    assert path.stat().st_size < 100_000


@one_jvm(since=11)
def test_a_request_is_found_from_other_windows_and_counted_once(java, sampler):
    folder = java.folder / "windows"
    options = f"dir={folder},loop=1h,live"
    result = java.run("SpanEdges", "acrossWindows", agent=options, classpath=[JAR])
    assert check_truth(result.stdout, folder).keys() >= {"cpu", "live"}
    windows = sorted(folder.glob("*.samples"), key=lambda path: path.stat().st_mtime_ns)
    assert len({path.stem.rpartition("-")[2] for path in windows}) == 1, "one JVM, one instance"
    assert len(windows) >= 3 and check_truth(result.stdout, windows[-1])["live"] > 0
    listing = json.loads(sampler("spans", folder, "--json").stdout)["rows"]
    assert {row["name"]: row["count"] for row in listing} == {"same": 11, "long": 1}
    assert [len(row["slowest"]) for row in listing if row["name"] == "long"] == [1]


def test_sums_have_no_spans(java):
    profile = java.profile("Spanned", "platform", 20, options="times=false", classpath=[JAR])
    assert profile.count("Truth.spin") > 0


def test_spans_do_nothing_until_an_attach(java, sampler):
    process = java.start("SpanEdges", "untilInput", classpath=[JAR])
    process.wait_for_output(f"span 1 request {NO_TRACE}")
    sampler("record", process.pid, "-d", "3s", "-o", "run.samples")
    process.send_line()
    stdout = process.finish().stdout
    assert check_truth(stdout, java.folder / "run.samples", all_end=False)["cpu"] > 0


@pytest.mark.parametrize("threads", ["platform", "virtual"])
@one_jvm(since=21)
def test_the_extension_of_opentelemetrys_agent(java, threads):
    result, path = record(java, "TracedServer", threads, 60, **otel_agent([JAR]))
    assert check_truth(result.stdout, path).keys() >= {"cpu", "wall", "alloc", "live", "none"}


def exports_of(result):
    lines = (line for line in result.stdout.splitlines() if not line.startswith("span "))
    return Counter(re.sub(r"-\w{16}-", "-ID-", line) for line in lines)


@pytest.mark.parametrize("is_strict", ["false", "true"])
@one_jvm(prefer=8)
def test_one_call_with_the_sdk_changes_no_export(java, is_strict):
    flags = [f"-Dio.opentelemetry.context.enableStrictContext={is_strict}"]
    run = {"classpath": [JAR, OTEL_JAR, *otel_sdk()], "flags": flags}
    result, path = record(java, "TracedBySdk", 40, **run)
    assert check_truth(result.stdout, path).keys() >= {"cpu", "wall", "none"}
    assert exports_of(result) == exports_of(java.run("TracedBySdk", 40, **run))
    assert exports_of(result)["exported routed"] == 20


def test_a_call_that_comes_too_late_is_reported(java):
    classpath = [JAR, OTEL_JAR, *otel_sdk()]
    record(java, "TracedBySdk", 2, "late", classpath=classpath, stderr=".*set it up earlier\n")

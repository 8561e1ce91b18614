"""OTLP files, as OpenTelemetry's generated classes read them."""

import os

import pytest

from harness import otlp
from harness.examples import TRACE, shop
from harness.logs import Log, micros_at


@pytest.fixture
def convert(sampler, tmp_path):
    def run(*args, **variables):
        sampler("merge", *args, "-o", "a.otlp", env={**os.environ, **variables})
        return otlp.decode((tmp_path / "a.otlp").read_bytes())

    return run


def test_every_event_has_its_type_and_its_total(convert, tmp_path):
    for minute in range(2):
        shop(60 * minute).write(tmp_path / "windows")
    profiles = convert("windows")
    assert len({profile.id for profile in profiles}) == len(profiles) == 16
    for minute in range(2):
        start = micros_at(60 * minute) * 1000
        assert {
            profile.type: (profile.period, sum(sample.value for sample in profile.samples))
            for profile in profiles
            if (profile.start, profile.duration) == (start, 60 * 10**9)
        } == {
            "samples:count:cpu:nanoseconds": (10**7, 9),
            "wall:nanoseconds:wall:nanoseconds": (10**7, 5003 * 10**7),
            "alloc_space:bytes:space:bytes": (1024, 7168),
            "inuse_space:bytes:space:bytes": (1024, 2048),
            "nativemem:bytes:nativemem:bytes": (1024, 512),
            "delay:nanoseconds:contentions:count": (1, 5 * 10**8),
            "holder:nanoseconds:holder:nanoseconds": (1, 10**8),
            "pause:nanoseconds:pause:nanoseconds": (1, 45 * 10**6),
        }


def test_it_is_not_taken_for_damaged_pprof(sampler, tmp_path):
    sampler("merge", shop().write(tmp_path), "-o", "a.otlp")
    assert "it is OTLP" in sampler("top", "a.otlp", status=1).stderr


def test_samples_have_times_threads_lines_and_links(convert, tmp_path):
    path = shop(**{"tag.zone": "eu", "notice.example": "a remark"}).write(tmp_path)
    (profile,) = convert(path, "-e", "cpu")
    assert profile.resource == {
        "service.name": "cart",
        "service.instance.id": f"{1:016}",
        "host.name": "web1",
        "process.pid": 7,
        "zone": "eu",
    }
    assert profile.scope == {"name": "sampler"}
    assert profile.attributes["sampler.notice.example"] == "a remark"
    first, native, _ = profile.samples
    assert first == otlp.Sample(
        stack=("shop/Main.main", "shop/Cart.price"),
        lines=(3, 21),
        frame_types=("jvm", "jvm"),
        value=3,
        time=micros_at(1) * 1000,
        attributes={"thread.name": "main", "thread.id": 421, "endpoint": "/é"},
        link=(f"{TRACE:032x}", f"{TRACE + 1:016x}"),
    )
    assert native.frame_types[2:] == ("jvm", "native", "native", "kernel") and not native.link


def test_keys_stay_unique(convert, tmp_path):
    log = Log(**{"tag.host.name": "mine"}, host="web1")
    log.row("wall", 1, "", labels="[thread.name=x];[a=1];[a=2]", state="parked")
    (profile,) = convert(log.write(tmp_path))
    assert profile.resource["host.name"] == "mine"
    assert profile.samples[0].stack == ("[no_java_frames]",)
    expected = {"label.thread.name": "x", "a": "2", "sampler.thread.state": "parked"}
    assert expected.items() <= profile.samples[0].attributes.items()


def test_the_environment_names_the_resource(convert, sampler, tmp_path):
    path = shop().write(tmp_path)
    attributes = "service.name=other, team = a%2Cb ,bytes=%FF"
    resource = convert(path, OTEL_SERVICE_NAME="shop", OTEL_RESOURCE_ATTRIBUTES=attributes)[
        0
    ].resource
    assert {"service.name": "shop", "team": "a,b", "bytes": "\ufffd"}.items() <= resource.items()
    broken = {**os.environ, "OTEL_RESOURCE_ATTRIBUTES": "a=b,c"}
    assert "OTEL_RESOURCE_ATTRIBUTES" in sampler("merge", path, "-o", "b.otlp", env=broken).stderr
    assert "a" not in otlp.decode((tmp_path / "b.otlp").read_bytes())[0].resource


def test_sums_go_without_times(convert, tmp_path):
    (tmp_path / "sums.collapsed").write_text("[main tid=7];a;b 3\n")
    (profile,) = convert("sums.collapsed")
    assert [(s.stack, s.value, s.time) for s in profile.samples] == [(("a", "b"), 3, None)]
    assert profile.resource["service.name"] == "unknown_service:java"


def test_the_agent_writes_it(java, tmp_path):
    java.run("Sandwich", java.library("sandwich.c"), 1, agent="file=a.otlp,interval=2ms,wall=10ms")
    profiles = otlp.decode((tmp_path / "a.otlp").read_bytes())
    totals = otlp.totals(profiles)
    assert totals["cpu"] > 0 and totals["wall"] > 10**9
    mixed = [s for p in profiles for s in p.samples if {"jvm", "native"} <= set(s.frame_types)]
    assert any("Sandwich.main" in s.stack and s.attributes["thread.name"] == "main" for s in mixed)

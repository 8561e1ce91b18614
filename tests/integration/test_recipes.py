"""The recipes of docs/recipes.md, on the folder of a real JVM."""

import json

import pytest

from harness import Profile


def test_each_incident_is_found_with_one_command(java, sampler, tmp_path):
    figures = java.run("Incidents", agent="dir=out,loop=1s,wall=10ms").figures

    def top(*options):
        rows = json.loads(sampler("top", "out", "--json", *options).stdout)["rows"]
        return {row["name"]: row["total"] for row in rows}

    start, end = (f"@{figures[key] / 1000:.3f}" for key in ["burstStart", "burstEnd"])
    burst = top("--from", start, "--to", end, "--thread", "http-*")
    assert 14 <= burst["Incidents.reindex"] <= 26 and burst.get("Incidents.render", 0) <= 1
    assert top("--bursts", "100ms", "--include", "*.reindex")["Incidents.reindex"] >= 5
    assert set(top("--callers", "Incidents.spin")) == {"Incidents.render", "Incidents.reindex"}

    # It is longer than a window, and its pieces are all shorter than the limit.
    slow = ["--thread", "http-*", "--state", "sleeping", "--longer-than", "1200ms"]
    (wait,) = map(json.loads, sampler("samples", "out", *slow, "--json").stdout.splitlines())
    assert "Incidents.checkFraud" in wait["stack"] and 1.2e6 < wait["duration_us"] < 3e6
    assert wait["value"] * 10_000 == pytest.approx(wait["duration_us"], rel=0.2)
    assert top(*slow, "--by", "app")["Incidents.checkFraud"] == wait["value"]

    pauses = top("-e", "pause", "--no-native")
    assert pauses == top("-e", "pause") and any("GC" in cause for cause in pauses)

    for event in "cpu", "wall":
        collapsed = Profile.read(*(tmp_path / "out").glob(f"*.{event}.collapsed.gz"))
        assert Profile.parse(sampler("merge", "out", "-e", event).stdout).stacks == collapsed.stacks

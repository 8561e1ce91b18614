"""`make test-peers`: the programs that take too long to build for every change. They are a real
OpenTelemetry collector, and Pyroscope's and speedscope's readers of JFR."""

import json
import os
import shutil
import socket
import subprocess
from collections import Counter

import pytest

from harness import BUILD, ROOT, otlp, wait_until
from harness.examples import TRACE, shop
from harness.java import Process
from harness.logs import Log
from ingest_server import OtlpServer, Reply

SOURCES = ROOT / "tests" / "peers"
COLLECTOR = [
    f"go.opentelemetry.io/collector/{name}@v0.165.0"
    for name in ("otelcol", "service", "receiver/otlpreceiver", "exporter/otlphttpexporter")
]
JFR_PARSER = ["github.com/grafana/jfr-parser@v0.18.0"]
SPEEDSCOPE = ["speedscope@1.25.0", "jfrview@0.2.0"]


def build_go(name, modules):
    folder = BUILD / "peers" / name
    if not (folder / name).exists():
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(SOURCES / name, folder)
        unoptimised = ["-gcflags=all=-N -l", "-ldflags=-s -w"]
        for words in (
            ["mod", "init", name],
            ["get", *modules],
            ["mod", "tidy"],
            ["build", *unoptimised],
        ):
            subprocess.run(["go", *words], cwd=folder, check=True)
    return folder / name


def write_jfr(sampler, folder, cpu):
    for minute in range(2):
        shop(60 * minute, cpu=cpu).write(folder)
    sampler("merge", folder, "-o", folder / "a.jfr")
    return folder / "a.jfr"


@pytest.mark.parametrize("cpu", [True, False], ids=["cpu", "wall_alone"])
def test_pyroscopes_parser_has_our_totals(sampler, folder, cpu):
    command = [build_go("pyroscope_jfr", JFR_PARSER), write_jfr(sampler, folder, cpu)]
    found = dict(line.split() for line in subprocess.check_output(command, text=True).splitlines())
    assert found.pop("span_id", None) or found.pop("profile_id") == f"{TRACE + 1:016x}"
    assert found.pop("trace_id") == f"{TRACE:032x}"
    assert {name: int(total) for name, total in found.items()} == {
        "process_cpu:cpu": (18 if cpu else 6) * 10**7,
        "wall:wall": 10006 * 10**7,
        "memory:alloc_sample_bytes": 14336,
        "memory:live": 1,
        "memory:malloc_bytes": 1024,
        "mutex:delay": 6 * 10**8,
        "block:delay": 4 * 10**8,
    }


@pytest.mark.parametrize("cpu, counts", [(True, [2, 6, 10]), (False, [6, 10000])])
def test_speedscope_has_our_totals(sampler, folder, cpu, counts):
    home = BUILD / "peers" / "speedscope"
    if not (home / "node_modules").exists():
        subprocess.run(
            ["npm", "install", "--ignore-scripts", "--prefix", home, *SPEEDSCOPE], check=True
        )
    command = ["node", SOURCES / "speedscope.mjs", home / "node_modules"]
    output = subprocess.check_output([*command, write_jfr(sampler, folder, cpu)], text=True)
    assert sorted(Counter(output.splitlines()).values()) == counts


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.fixture
def stopped_server():
    otlp.service()
    with OtlpServer() as server:
        yield server


@pytest.fixture(params=["http/protobuf", "grpc"])
def push(request, server, sampler, folder, tmp_path):
    """Through a collector, which decodes each request and at once passes it on to `server`."""
    address = f"127.0.0.1:{free_port()}"
    receiver = {
        "grpc": {"grpc": {"endpoint": address, "max_recv_msg_size_mib": 1}},
        "http/protobuf": {"http": {"endpoint": address, "max_request_body_size": 1 << 20}},
    }
    at_once = {"sending_queue": {"enabled": False}, "retry_on_failure": {"enabled": False}}
    settings = {
        "receivers": {"otlp": {"protocols": receiver[request.param]}},
        "exporters": {"otlp_http": {"endpoint": server.url, **at_once}},
        "service": {
            "telemetry": {"metrics": {"level": "none"}},
            "pipelines": {"profiles": {"receivers": ["otlp"], "exporters": ["otlp_http"]}},
        },
    }
    (tmp_path / "collector.yaml").write_text(json.dumps(settings))
    command = [str(build_go("collector", COLLECTOR)), "--config=file:collector.yaml"]
    command.append("--feature-gates=service.profilesSupport")
    collector = Process(command, tmp_path, tmp_path / "collector", {"no_proxy": "*"})

    def run(*args, status=0, compression="none"):
        env = {key: value for key, value in os.environ.items() if not key.startswith("OTEL_")}
        env.update(OTEL_EXPORTER_OTLP_PROTOCOL=request.param, no_proxy="*")
        env.update(OTEL_EXPORTER_OTLP_COMPRESSION=compression)
        words = ["push", folder, "--protocol", "otlp", "--url", f"http://{address}", "--once"]
        return sampler(*words, *args, status=status, env=env).stderr

    try:
        wait_until(lambda: "Everything is ready" in collector.stderr, "the collector", 20)
        yield run
    finally:
        collector.kill()


@pytest.mark.parametrize("compression", ["none", "gzip"])
def test_a_collector_passes_on_what_a_file_holds(
    push, server, folder, sampler, tmp_path, compression
):
    for minute in range(2):
        shop(60 * minute).write(folder)
    assert push(compression=compression) == "sampler: 2 sent, 0 refused, 0 left\n"
    sampler("merge", folder, "-o", "a.otlp")
    sent = [profile for request in server.accepted for profile in request.profile]
    assert sent == otlp.decode((tmp_path / "a.otlp").read_bytes())


def test_a_collectors_limits_and_faults_are_understood(push, server, folder):
    log = Log()
    for number in range(3000):
        log.row("cpu", 1, f"{'a' * 1000}{number}")
    log.write(folder)
    server.script = [Reply(503), Reply(502)]
    push("--max-size", "8m", "--retries", "10")
    assert sum(server.stacks.values()) == 3000 and len(server.accepted) > 2
    shop(60).write(folder)
    server.script = [Reply(400)]
    assert "refused for good" in push(status=1)

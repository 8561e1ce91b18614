"""`sampler push --protocol otlp`. `make test-peers` tries a real collector, and gRPC."""

import os
import socket
import subprocess
from collections import Counter

import pytest

from harness import Profile, otlp, wait_until
from harness.examples import shop
from harness.logs import Log
from ingest_server import HANG, OtlpServer, Reply
from pushing import write_window

PREFIX = "OTEL_EXPORTER_OTLP_"
PATH = "/v1development/profiles"


@pytest.fixture
def stopped_server():
    otlp.service()
    with OtlpServer() as server:
        yield server


@pytest.fixture
def push(sampler, folder, stopped_server):
    """Variables that do not start with OTEL get the exporter's prefix."""

    def run(*args, status=0, **variables):
        variables = {"ENDPOINT": stopped_server.url, **variables}
        env = {key: value for key, value in os.environ.items() if not key.startswith("OTEL_")}
        env.update({k if k.startswith("OTEL_") else PREFIX + k: v for k, v in variables.items()})
        command = ["push", folder, "--protocol", "otlp", "--once", *args]
        return sampler(*command, status=status, env={**env, "no_proxy": "*"}).stderr

    return run


def write_many(folder, count):
    log = Log()
    for number in range(count):
        log.row("cpu" if number % 2 else "alloc", number / 100, f"a;b{number}", number + 1)
    log.write(folder)
    return Counter({("a", f"b{number}"): number + 1 for number in range(count)})


def test_a_window_goes_once_with_every_event(folder, server, push):
    samples = shop().write(folder)
    sums = write_window(folder, 0)  # of the same window
    write_window(folder, 1, ["a;b 5"], "alloc")  # with times=false
    assert push() == "sampler: 2 sent, 0 refused, 0 left\n"
    first, second = server.requests
    assert (first.path, first.headers["Content-Type"]) == (PATH, "application/x-protobuf")
    assert len(first.profile) == 8 and otlp.totals(first.profile)["cpu"] == 9
    assert otlp.totals(second.profile) == {"alloc": 5}
    samples.unlink()  # as retention does
    assert sums.exists() and "0 sent" in push() and "0 sent" in push()


def test_a_split_window_goes_on_after_a_failure(folder, server, push):
    stacks = write_many(folder, 300)
    server.script = [None, None, Reply(401)]
    push("--max-size", "4k", status=1)
    push("--max-size", "4k")
    assert server.stacks == stacks
    parts = [request.profile[0].scope.get("sampler.part", 1) for request in server.accepted]
    assert parts == list(range(1, len(parts) + 1)) and len(parts) > 3


def test_parts_shrink_to_a_stricter_server(folder, server, push):
    stacks = write_many(folder, 100)
    server.script = [Reply(413), Reply(400, "http: request body too large")]
    push()
    assert server.stacks == stacks and len(server.accepted) == 4


@pytest.mark.parametrize("status", [429, 502, 503, 504])
def test_a_busy_server_gets_the_same_request_again(folder, server, push, status):
    shop().write(folder)
    server.script = [Reply(status, headers={"Retry-After": "1"} if status == 429 else {})]
    push()
    first, second = server.requests
    assert first.profile == second.profile
    assert status != 429 or second.time - first.time >= 1


@pytest.mark.parametrize("status", [400, 408, 500, 501])
def test_other_failures_are_not_retried(folder, server, push, status):
    shop().write(folder)
    server.script = [Reply(status, "\x08\x03\x12\x09bad\0stack")]  # a google.rpc.Status
    assert f"refused for good: HTTP {status}: bad" in push(status=1)
    push()
    assert len(server.requests) == 1
    push("--resend-refused")
    assert len(server.accepted) == 1


@pytest.mark.parametrize("rejected", [0, 2])
def test_a_partial_success_is_reported_and_not_retried(folder, server, push, rejected):
    shop().write(folder)
    partial = dict(rejected_profiles=rejected, error_message="no wall")
    body = otlp.service().ExportProfilesServiceResponse(partial_success=partial)
    server.script = [Reply(200, body.SerializeToString().decode())]
    expected = "rejected 2 of its profiles: no wall" if rejected else "warns: no wall"
    assert expected in push(status=min(rejected, 1))
    push("--resend-refused")
    assert len(server.requests) == 1


def test_the_endpoint_comes_from_the_most_particular_place(folder, server, push):
    shop().write(folder)
    push(ENDPOINT=f"{server.url}/base/", PROFILES_ENDPOINT="")
    push(PROFILES_ENDPOINT=f"{server.url}/own/")
    push("--url", f"{server.url}/option{PATH}", PROFILES_ENDPOINT=f"{server.url}/own")
    assert [r.path for r in server.requests] == [f"/base{PATH}", "/own/", f"/option{PATH}"]


def test_the_default_endpoint_is_a_local_collector(folder, push):
    shop().write(folder)
    with socket.socket(socket.AF_INET6) as other_localhost:
        try:
            other_localhost.bind(("::1", 4318))
            server = OtlpServer(4318)
        except OSError:
            pytest.skip("cannot take port 4318 at both loopback addresses")
        with server.start():
            push(ENDPOINT="")
    assert [request.path for request in server.accepted] == [PATH]


def test_headers_compression_and_resource(folder, server, push):
    shop(**{"tag.zone": "own"}).write(folder)
    push(
        "--tag",
        "team:option",
        HEADERS="general=1",
        PROFILES_HEADERS="Authorization=Basic%20a2V5==, x-scope-orgid = acme",
        COMPRESSION="gzip",
        OTEL_SERVICE_NAME="shop",
        OTEL_RESOURCE_ATTRIBUTES="zone=variable,team=variable",
    )
    (request,) = server.accepted
    names = ("Authorization", "X-Scope-OrgID", "Content-Encoding", "general")
    assert [request.headers.get_all(n) for n in names] == [
        ["Basic a2V5=="],
        ["acme"],
        ["gzip"],
        None,
    ]
    expected = {"service.name": "shop", "zone": "variable", "team": "option"}
    assert expected.items() <= request.profile[0].resource.items()


def test_credentials_win_and_secrets_are_never_shown(folder, server, push, tmp_path):
    shop().write(folder)
    (tmp_path / "login").write_text("token=hunter1\n")
    server.fault = lambda r: Reply(401, f"{r.headers.get_all('Authorization')} {r.headers['key']}")
    shown = push("--credentials", "login", HEADERS="authorization=old,key=hunter2", status=1)
    assert "HTTP 401: ['Bearer ***'] *******" in shown
    shown += push(HEADERS="key=hunter2%0d%0aX-Other:%201", status=2)
    shown += push(ENDPOINT=server.url.replace("//", "//me:hunter2@"), status=2)
    assert "hunter" not in shown and len(server.requests) == 1


def test_the_timeout_is_in_milliseconds(folder, server, push):
    shop().write(folder)
    server.script = [HANG]
    assert "timed out" in push("--retries", "0", TIMEOUT="300", status=1)


def test_both_sides_can_show_a_certificate(folder, stopped_server, push, tmp_path):
    subprocess.run(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
        " -addext subjectAltName=IP:127.0.0.1 -keyout both.key -out both.pem".split(),
        cwd=tmp_path,
        check=True,
        capture_output=True,
    )
    server = stopped_server.start(tmp_path / "both.pem", checks_client=True)
    shop().write(folder)
    assert "certificate" in push(status=1)
    push("--retries", "0", CERTIFICATE="both.pem", status=1)
    assert not server.requests
    push(CERTIFICATE="both.pem", CLIENT_CERTIFICATE="both.pem", CLIENT_KEY="both.key")
    assert len(server.accepted) == 1


@pytest.mark.parametrize(
    "name, value",
    [
        ("PROTOCOL", "http/json"),
        ("PROFILES_COMPRESSION", "zstd"),
        ("TIMEOUT", "10s"),
        ("HEADERS", "a"),
        ("ENDPOINT", "127.0.0.1"),
        ("OTEL_RESOURCE_ATTRIBUTES", "a=100%"),
    ],
)
def test_a_wrong_variable_is_named(push, name, value):
    assert name in push(status=2, **{name: value})


def test_a_real_jvm_that_is_killed_keeps_its_totals(folder, server, push, java, sampler):
    process = java.start("Sandwich", java.library("sandwich.c"), 60, agent=f"dir={folder},loop=2s")
    # The first window can end before it has a sample.
    wait_until(lambda: len(list(folder.glob("*.samples"))) >= 2)
    push()
    process.kill()
    push()
    sent = otlp.totals([profile for request in server.accepted for profile in request.profile])
    assert sent["cpu"] == Profile.parse(sampler("merge", folder).stdout).total > 0

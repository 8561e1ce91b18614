"""What `sampler push` sends, and to whom."""

import base64
import gzip
import subprocess
from datetime import timedelta

import pytest

from harness import SAMPLER, Profile, wait_until, windows
from ingest_server import IngestServer, Reply
from pushing import START, stacks_in, write_window, write_windows


def test_a_window_goes_as_pprof_with_its_times_and_labels(folder, server, once):
    write_window(folder, 0, ["a;b 3", "a;c 4"], **{"tag.zone": "eu-1"})
    assert once().stderr == "sampler: 1 sent, 0 refused, 0 left\n"
    (request,) = server.requests
    assert request.path == "/ingest"
    assert (request.query["from"], request.query["until"]) == (str(START), str(START + 60))
    assert (request.profile.start, request.profile.duration) == (START * 10**9, 60 * 10**9)
    assert request.profile.stacks == {("a", "b"): 3, ("a", "c"): 4}
    assert request.labels == dict(
        service_name="cart", host="host", pid="1", sampler_instance=f"{1:016}", zone="eu-1"
    )
    assert "Authorization" not in request.headers and "X-Scope-OrgID" not in request.headers


def test_each_event_has_its_profile_type(folder, server, once):
    for event in ("cpu", "wall", "alloc", "live", "lock", "nativemem", "nativelive"):
        write_window(folder, 0, ["a 5"], event)
    write_window(folder, 0, ["a 5"], "page-faults", unit="count", interval=31)
    once()
    assert {request.profile.type: request.profile.total for request in server.accepted} == {
        "cpu:nanoseconds:cpu:nanoseconds": 5 * 10**7,
        "wall:nanoseconds:wall:nanoseconds": 5 * 10**7,
        "alloc_space:bytes:space:bytes": 5,
        "inuse_space:bytes:space:bytes": 5,
        "delay:nanoseconds:contentions:count": 5,
        "nativemem:bytes:space:bytes": 5,
        "nativelive:bytes:space:bytes": 5,
        "page-faults:count:page-faults:count": 5,
    }


def test_any_text_makes_a_valid_label(folder, server, once):
    tags = {"tag.a-b": "x,y=z}", "tag.a.b": "é &%", "tag.host": "h", "tag.__name__": "n"}
    write_window(folder, 0, **tags, **{"tag.long": "é" * 2000, "tag.zone": "old"})
    once("--service", "shop.cart {eu}", "--tag", "zone:new")
    (request,) = server.accepted
    assert request.query["name"].startswith("shop_cart__eu_{")
    expected = dict(service_name="shop.cart _eu_", a_b="x_y=z_", a_b_="é &%", zone="new")
    expected.update(host="host", host_="h", tag___name__="n")
    assert expected.items() <= request.labels.items()
    assert 2000 < len(request.labels["long"].encode()) <= 2048


def test_tags_beyond_the_limit_are_reported(folder, server, once):
    write_window(folder, 0, **{f"tag.t{number}": number for number in range(40)})
    assert "first 16 tags" in once().stderr
    assert len(server.accepted[0].labels) == 20


@pytest.mark.parametrize("tag_count", [0, 16])
def test_labels_beyond_the_limit_become_frames(folder, server, once, tag_count):
    labels = [f"[k{number}=v]" for number in range(40)]
    tags = {f"tag.t{number}": number for number in range(tag_count)}
    write_window(folder, 0, [";".join([*labels, "a 3"])], **tags)
    once()
    kept = server.accepted[0].profile.most_labels
    assert kept == 21 - tag_count and server.stacks == {(*labels[:-kept], "a"): 3}


def test_a_long_window_is_filed_under_its_last_minute(folder, server, once):
    write_window(folder, 0, end=f"{windows.NOON + timedelta(hours=2):%FT%TZ}")
    assert "last minute" in once().stderr
    (request,) = server.accepted
    assert (request.query["from"], request.query["until"]) == (str(START + 7140), str(START + 7200))
    assert request.profile.start == (START + 7140) * 10**9
    assert request.profile.duration == 7200 * 10**9


def test_agents_that_look_alike_are_kept_apart(folder, server, once):
    for instance in (1, 2):
        write_window(folder, 0, ["a 1"], instance=instance)
    once()
    assert server.stacks == {("a",): 2}


def test_an_empty_window_and_one_packed_anew_are_sent(folder, server, once):
    write_window(folder, 0, [])
    write_window(folder, 1).write_bytes(gzip.compress(b"a 7\n"))
    once()
    assert [request.profile.total for request in server.accepted] == [0, 7]
    assert server.accepted[1].profile.start == (START + 60) * 10**9


@pytest.mark.parametrize("count, name_size", [(33000, 1), (3000, 1500)], ids=["stacks", "bytes"])
def test_a_large_window_is_split(folder, server, once, count, name_size):
    write_window(folder, 0, [f"a;{'b' * name_size}{n} {n % 7 + 1}" for n in range(count)])
    once()
    assert len(server.requests) == len(server.accepted) > 2
    assert server.stacks == stacks_in(folder)


def test_deep_stacks_and_long_names_are_shortened(folder, server, once):
    frames = [f"f{number}" for number in range(2048)]
    write_window(folder, 0, [";".join(frames) + " 3", "é" * 40000 + " 4"])
    once()
    assert server.stacks == {("[truncated]", *frames[-999:]): 3, ("é" * 1024,): 4}


def test_parts_shrink_to_a_stricter_server(folder, server, once):
    write_window(folder, 0, [f"a;b{number} 2" for number in range(500)])
    server.max_samples = 100
    server.script = [Reply(413)]
    once()
    assert server.stacks == stacks_in(folder)


@pytest.mark.parametrize("end", ["/", "/ingest", "/ingest/"])
def test_the_url_may_have_a_path(folder, server, once, end):
    write_windows(folder, 1)
    once(url=f"{server.url}/store{end}")
    assert server.requests[0].path == "/store/ingest"


def test_credentials_come_from_the_environment(folder, server, once):
    write_windows(folder, 1)
    login = dict(SAMPLER_PUSH_USER="1234", SAMPLER_PUSH_PASSWORD="p:ä ss", SAMPLER_PUSH_TENANT="t1")
    once(env=login)
    once(env=dict(SAMPLER_PUSH_TOKEN="abc\n", SAMPLER_PUSH_TENANT="t2"))
    basic = "Basic " + base64.b64encode("1234:p:ä ss".encode()).decode()
    sent = [(r.headers["Authorization"], r.headers["X-Scope-OrgID"]) for r in server.accepted]
    assert sent == [(basic, "t1"), ("Bearer abc", "t2")]


def test_a_credentials_file_can_be_rotated(folder, server, follow, tmp_path):
    write_windows(folder, 1)
    (tmp_path / "login").write_text("# for the tests\ntoken = old\r\n")
    server.fault = lambda r: None if r.headers["Authorization"] == "Bearer new" else Reply(401)
    follow("--credentials", "login")
    wait_until(lambda: server.requests)
    (tmp_path / "login").write_text("token=new", encoding="utf-8-sig")
    wait_until(lambda: server.accepted)
    assert server.requests[0].headers["Authorization"] == "Bearer old"


def test_credentials_are_never_shown(folder, server, once, tmp_path):
    write_windows(folder, 1)
    (tmp_path / "login").write_text("user=someone\npassword=hunter2\ntenant=acme\n")
    server.fault = lambda r: Reply(401, f"{r.headers['Authorization']} hunter2 acme\033[2J")
    assert "HTTP 401: Basic *** *** ***?[2J" in once("--credentials", "login", status=1).stderr
    (tmp_path / "login").write_text("hunter2\n")
    shown = once("--credentials", "login", status=1).stderr
    assert "login, line 1" in shown
    shown += once(url=server.url.replace("//", "//someone:hunter2@"), status=2).stderr
    shown += once(env=dict(SAMPLER_PUSH_TOKEN="hunter2\r\nX-Other: 1"), status=1).stderr
    assert "hunter2" not in shown and len(server.requests) == 1


@pytest.mark.parametrize("status", [301, 302, 307, 308])
def test_a_redirect_is_not_followed(folder, server, once, status):
    write_windows(folder, 1)
    with IngestServer().start() as other:
        server.script = [Reply(status, headers={"Location": f"{other.url}/ingest"})]
        assert other.url in once(env=dict(SAMPLER_PUSH_TOKEN="secret"), status=1).stderr
        assert not other.requests
    once()
    assert server.stacks == stacks_in(folder)


def test_tls_is_verified(folder, stopped_server, once, tmp_path):
    subprocess.run(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
        " -addext subjectAltName=IP:127.0.0.1 -keyout server.key -out server.pem".split(),
        cwd=tmp_path,
        check=True,
        capture_output=True,
    )
    server = stopped_server.start(tmp_path / "server.pem")
    write_windows(folder, 1)
    assert "certificate" in once(status=1).stderr
    wrong_name = server.url.replace("127.0.0.1", "localhost")
    assert "localhost" in once("--cacert", "server.pem", url=wrong_name, status=1).stderr
    assert not server.requests
    once("--cacert", "server.pem")
    assert server.stacks == stacks_in(folder)


@pytest.mark.parametrize(
    "args, cause",
    [
        (["."], "--url"),
        (["--url", "http://127.0.0.1"], "one folder"),
        ([".", "--url", "http://127.0.0.1", "--protocol", "jfr"], "pyroscope or otlp"),
        ([".", "--url", "127.0.0.1"], "http://"),
        ([".", "--url", "file:///tmp"], "http://"),
        ([".", "--url", "http://127.0.0.1/?a=b"], "query"),
        ([".", "--url", "http://127.0.0.1", "--tag", "zone"], "KEY:VALUE"),
        ([".", "--url", "http://127.0.0.1", "--timeout", "0"], "--timeout"),
        ([".", "--url", "http://127.0.0.1", "--max-depth", "1"], "--max-depth"),
    ],
)
def test_a_wrong_command_names_its_mistake(sampler, args, cause):
    assert cause in sampler("push", "--once", *args, status=2).stderr


def test_nothing_is_linked_with_libcurl():
    for path in (SAMPLER, SAMPLER.with_name("libsampler.so")):
        assert "curl" not in subprocess.check_output(["readelf", "-d", path], text=True)


def test_every_event_of_a_real_jvm_keeps_its_total(folder, server, once, java, sampler):
    events = "interval=2ms,wall=10ms,alloc=1k,threads"
    java.run("Sandwich", java.library("sandwich.c"), 1, agent=f"dir={folder},loop=1s,{events}")
    once()
    assert len(server.requests) == len(list(folder.glob("*.gz")))
    for event in ("cpu", "wall", "alloc"):
        merged = Profile.parse(sampler("merge", folder, "--event", event, "--total").stdout)
        sent = [r.profile.total for r in server.accepted if r.profile.type.startswith(event)]
        assert sum(sent) == merged.total > 0

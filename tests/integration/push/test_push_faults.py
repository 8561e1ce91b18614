"""The folder is the queue: whatever fails, each window arrives, and arrives once."""

import shutil
import signal

import pytest

from harness import ROOT, Profile, wait_until
from ingest_server import DISCONNECT, HANG, PUSH_FAILED, Reply
from pushing import minutes, stacks_in, write_window, write_windows


def test_a_second_run_sends_only_what_is_new(folder, server, once):
    write_window(folder, 1)
    once()
    write_window(folder, 2)
    write_window(folder, 0)
    once()
    assert "0 sent" in once().stderr
    assert minutes(server.requests) == [1, 0, 2]


@pytest.mark.parametrize(
    "fault",
    [*map(Reply, (408, 429, 500, 503)), Reply(422, PUSH_FAILED + "unavailable"), DISCONNECT],
    ids=lambda fault: str(fault.status),
)
def test_a_passing_fault_is_retried(folder, server, once, fault):
    write_windows(folder, 2)
    server.script = [fault]
    assert "trying again" in once().stderr
    assert minutes(server.accepted) == [0, 1]


def test_a_time_out_is_retried(folder, server, once):
    write_windows(folder, 1)
    server.script = [HANG]
    assert "timed out" in once("--timeout", "1s").stderr
    assert server.stacks == stacks_in(folder)


def test_retries_slow_down_and_obey_the_server(folder, server, once):
    write_windows(folder, 1)
    server.script = [Reply(429, headers={"Retry-After": "1"}), Reply(503), Reply(503)]
    once()
    times = [request.time for request in server.requests]
    assert times[1] - times[0] >= 1 and times[2] - times[1] >= 0.25 and times[3] - times[2] >= 0.5


def test_once_gives_up_on_an_outage_and_loses_nothing(folder, stopped_server, once):
    write_windows(folder, 3)
    assert "3 left" in once("--retries", 1, status=1).stderr
    stopped_server.start()
    once()
    assert minutes(stopped_server.requests) == [0, 1, 2]


@pytest.mark.parametrize("fault", [Reply(401), Reply(403), Reply(404), Reply(200, "<html>Log in")])
def test_a_wrong_setting_costs_no_window(folder, server, once, fault):
    write_windows(folder, 2)
    server.script = [fault]
    assert f"HTTP {fault.status}" in once(status=1).stderr
    once()
    assert minutes(server.accepted) == [0, 1]


def test_a_refused_window_is_reported_and_passed_over(folder, server, once):
    paths = write_windows(folder, 3)
    server.script = [None, Reply(422, PUSH_FAILED + "invalid_argument: too old")]
    shown = once(status=1).stderr
    assert f"{paths[1].name} is refused for good" in shown and "too old" in shown
    once()
    assert minutes(server.requests) == [0, 1, 2]
    once("--resend-refused")
    assert minutes(server.accepted) == [0, 2, 1]


def test_a_stack_that_never_fits_is_refused(folder, server, once):
    write_window(folder, 0, ["a 1", "b 1"])
    server.fault = lambda request: Reply(413)
    assert "1 refused" in once(status=1).stderr


def test_a_window_that_breaks_the_server_does_not_block_the_rest(folder, server, follow):
    write_windows(folder, 2)
    server.fault = lambda request: Reply(500) if minutes([request]) == [0] else None
    follow()
    wait_until(lambda: server.accepted)
    server.fault = lambda request: None
    wait_until(lambda: minutes(server.accepted) == [1, 0])


def test_a_damaged_window_is_reported_and_stays(folder, server, once):
    path = write_windows(folder, 2)[0]
    whole = path.read_bytes()
    path.write_bytes(whole[:-6])
    assert path.name in once(status=1).stderr
    path.write_bytes(whole)
    once()
    assert minutes(server.requests) == [1, 0]


def test_following_outlasts_a_missing_folder_and_an_outage(folder, stopped_server, follow):
    folder.rmdir()
    process = follow()
    wait_until(lambda: "waiting for" in process.stderr)
    folder.mkdir()
    write_windows(folder, 2)
    wait_until(lambda: "trying again" in process.stderr)
    server = stopped_server.start()
    wait_until(lambda: len(server.accepted) == 2)
    write_window(folder, 2)
    process.send_signal(signal.SIGTERM)
    process.finish(stderr=".*3 sent, 0 refused, 0 left\n")
    assert minutes(server.requests) == [0, 1, 2]


def test_after_kill_only_the_request_in_flight_is_repeated(folder, server, follow, once):
    write_windows(folder, 3)
    write_window(folder, 1, [f"a;{'b' * 100}{number} 1" for number in range(100)])
    server.script = [None, None, None, HANG]
    process = follow("--max-size", "2k")
    wait_until(lambda: len(server.requests) == 4)
    assert "another sampler push" in once(status=1).stderr
    process.kill()
    once()
    assert server.stacks == stacks_in(folder)
    assert sum(r.profile.stacks.total() for r in server.accepted) == stacks_in(folder).total()


def test_a_dead_jvms_last_window_is_sent_once(folder, server, once, java, sampler):
    process = java.start("Service", 12, agent=f"dir={folder},loop=1d,service=shop")
    wait_until(lambda: sampler("merge", folder, status=None).stdout.count("\n") > 20)
    once()
    assert not server.requests, "an open window must wait"
    process.kill()
    expected = Profile.parse(sampler("merge", folder).stdout)

    server.script = [None, Reply(401)]
    once("--max-size", "300", status=1)
    java.run("Hello", agent=f"dir={folder},loop=1d", stderr=None)
    assert len(list(folder.glob("*.gz"))) == 2, "the second agent recovers the journal"
    once()
    parts = [r.profile for r in server.accepted if r.labels["service_name"] == "shop"]
    assert len(parts) == 2 and parts[0].stacks + parts[1].stacks == expected.stacks


def test_state_can_lie_elsewhere_and_must_be_writable(folder, server, once, tmp_path):
    write_windows(folder, 1)
    assert "--state" in once("--state", "missing/state", status=1).stderr
    (tmp_path / "notes").write_text("mine\n")
    assert "not a state file" in once("--state", "notes", status=1).stderr
    assert (tmp_path / "notes").read_text() == "mine\n" and not server.requests
    once("--state", "state")
    once("--state", "state")
    assert len(server.requests) == len(list(folder.iterdir())) == 1


def test_state_of_version_1_is_read_up_to_a_torn_line(folder, server, once, tmp_path):
    write_windows(folder, 4)
    write_window(folder, 2, ["a 1", "b 2", "c 3"])
    shutil.copy(ROOT / "tests/integration/fixtures/push-state-1", tmp_path / "state")
    once("--state", "state")
    once("--state", "state")
    assert server.stacks == {("c",): 3, ("main", "minute3"): 4}
    assert minutes(server.requests) == [2, 3]


def test_state_forgets_deleted_windows(folder, server, once, tmp_path):
    paths = write_windows(folder, 20)
    once("--state", "state")
    for path in paths[:-1]:
        path.unlink()
    once("--state", "state")
    assert len((tmp_path / "state").read_text().splitlines()) == 2
    assert len(server.requests) == 20


def test_nothing_is_sent_while_the_state_cannot_be_written(folder, server, follow, tmp_path):
    write_windows(folder, 1)
    (tmp_path / "state.new").mkdir()
    process = follow("--state", "state")
    wait_until(lambda: "cannot write state" in process.stderr)
    assert not server.requests
    (tmp_path / "state.new").rmdir()
    wait_until(lambda: server.accepted)


def test_a_hanging_server_cannot_keep_it_from_stopping(folder, server, follow):
    write_windows(folder, 1)
    server.script = [HANG]
    process = follow("--timeout", "1h")
    wait_until(lambda: server.requests)
    process.send_signal(signal.SIGTERM)
    process.finish(stderr=".*0 sent, 0 refused, 1 left\n")

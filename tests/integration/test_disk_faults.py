"""A disk or a clock that goes wrong costs the application nothing, and no samples silently."""

import shutil
import subprocess
from pathlib import Path

import pytest

from harness import Profile, wait_until
from harness.window_folders import (
    health,
    leftovers,
    samples_files,
    span,
    wait_for_cpu,
    wait_for_windows,
    windows,
    worker_cpu_seconds,
)

AGENT = "dir=profiles,loop=200ms"


def one_line(text):
    return rf"\[sampler\][^\n]*{text}[^\n]*\n"


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "profiles"


@pytest.fixture
def bad_machine(java, tmp_path):
    """The environment in which a file in tmp_path switches a fault on."""
    return {"LD_PRELOAD": str(java.library("bad_machine.c")), "FAULTS": str(tmp_path)}


def finish_with_nothing_lost(service, folder, stderr):
    used = worker_cpu_seconds(service)
    service.finish(stderr=stderr)
    assert not leftovers(folder)
    assert len(samples_files(folder)) == len(windows(folder))
    assert sum(health(folder, "dropped")) == 0
    assert Profile.read(*windows(folder)).count("Service.wander") / 100 >= used * 0.95 - 0.1


@pytest.mark.parametrize(
    "fault, message", [("full", "No space left"), ("read-only", "Read-only"), ("stalled", None)]
)
def test_windows_outlast_a_fault(java, tmp_path, folder, bad_machine, fault, message):
    service = java.start("Service", agent=AGENT, env=bad_machine)
    wait_for_windows(folder, 1)
    (tmp_path / fault).touch()
    wait_for_cpu(service, worker_cpu_seconds(service) + 1)
    assert all(window.stat().st_size > 0 for window in windows(folder))
    (tmp_path / fault).unlink()
    wait_for_windows(folder, 4)
    finish_with_nothing_lost(service, folder, one_line(message) if message else "")


def test_a_stalled_disk_holds_up_neither_start_nor_exit(java, tmp_path, bad_machine):
    (tmp_path / "stalled").touch()
    stderr = one_line("does not answer") + one_line("not written")
    java.run("Hello", agent=AGENT, env=bad_machine, stdout="hello\n", stderr=stderr, timeout=25)


def test_a_removed_folder_is_made_again(java, folder):
    service = java.start("Service", agent=AGENT)
    wait_for_windows(folder, 1)
    wait_until(lambda: shutil.rmtree(folder, ignore_errors=True) or "made again" in service.stderr)
    wait_for_windows(folder, 2)
    service.finish(stderr=f"({one_line('profiles')}){{1,2}}")
    assert not leftovers(folder)


def test_clock_steps_overwrite_nothing(java, tmp_path, folder, bad_machine):
    service = java.start("Service", agent="dir=profiles,loop=1s", env=bad_machine)
    wait_for_windows(folder, 2)
    for fault in ("clock-behind", "clock-ahead"):
        (tmp_path / fault).touch()
        wait_for_windows(folder, 2)
    finish_with_nothing_lost(service, folder, "")
    assert all(0 <= end - start < 60 for start, end in map(span, windows(folder)))


def test_a_real_file_system_that_is_full_from_the_start(java, folder):
    folder.mkdir()
    script = (
        "mount -t tmpfs -o size=1m none profiles && "
        '{ cat /dev/zero >profiles/ballast 2>/dev/null; exec "$@"; }'
    )
    small_disk = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "-"]
    if subprocess.run([*small_disk, "true"], cwd=java.folder, capture_output=True).returncode:
        pytest.skip("needs mount namespaces")
    service = java.start("Service", agent=AGENT, prefix=small_disk)
    wait_until(lambda: "No space" in service.stderr, "the warning")
    wait_for_cpu(service, 1)
    inside = Path(f"/proc/{service.pid}/root{folder}")
    assert not windows(inside)
    (inside / "ballast").unlink()
    wait_until(lambda: Profile.read(*windows(inside)).total >= 90, "the windows from memory")
    service.finish(stderr=one_line("No space left"))


def test_a_file_size_limit_does_not_kill_the_application(java, tmp_path):
    java.run(
        "Deep",
        1000,
        0.3,
        agent="file=app.collapsed",
        prefix=["prlimit", "--fsize=1000"],
        flags=["-XX:-UsePerfData"],
        stderr=one_line("the profile is lost.*File too large"),
    )
    assert not list(tmp_path.iterdir())

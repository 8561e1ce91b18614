"""Windows, retention, health, and what survives the death of the process."""

import json
import os
import random
import re
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import Profile, oldest_and_newest_jvm, wait_until
from harness.window_folders import (
    WINDOW_NAME,
    health,
    leftovers,
    samples_files,
    span,
    wait_for_cpu,
    windows,
    worker_cpu_seconds,
)

INTERVAL = 0.01
WORKER = "Service.wander"


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "profiles"


def worker_seconds(profile):
    return profile.count(WORKER) * INTERVAL


def children_cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def test_windows_are_aligned_and_sum_to_the_cpu_time(java, folder):
    service = java.start("Service", agent="dir=profiles,loop=1s,service=cart,tag=zone:a")
    before = children_cpu_seconds()
    wait_for_cpu(service, 4)
    service.finish()
    used = children_cpu_seconds() - before - sum(health(folder, "profiler_cpu")) / 1e9
    assert Profile.read(*windows(folder)).total * INTERVAL == pytest.approx(used, rel=0.06)

    assert not leftovers(folder)
    spans = [span(window) for window in windows(folder)]
    assert len(spans) >= 4
    for (_, end), (start, _) in zip(spans, spans[1:]):
        assert end == start == int(start)
    for window in windows(folder):
        name, profile = WINDOW_NAME.fullmatch(window.name), Profile.read(window)
        assert name["pid"] == str(service.pid) and name["host"] == os.uname().nodename
        assert name["start"] == re.sub(r"[-:]|\.\d+", "", profile.metadata["start"])
        for key in ("host", "pid", "instance", "event"):
            assert profile.metadata[key] == name[key]
        assert profile.metadata["service"] == "cart" and profile.metadata["tag.zone"] == "a"

    whole = Profile.read(windows(folder)[2])
    assert 0 < int(whole.metadata["samples"]) <= whole.total
    assert whole.metadata["dropped"] == "0"
    assert int(whole.metadata["incomplete"]) <= whole.incomplete().total
    assert 0 < int(whole.metadata["profiler_cpu"]) < 1e9
    assert 0 < int(whole.metadata["profiler_memory"]) < 64 << 20


@pytest.mark.parametrize("spelling", ["", ",threads,lines,ann", ",cstack=no"])
def test_the_collapsed_files_are_sums_of_the_samples(java, sampler, folder, spelling):
    agent = "dir=profiles,loop=300ms,interval=2ms,wall=10ms" + spelling
    java.run("Split", 0.7, agent=agent)
    assert 2 * len(samples_files(folder)) == len(windows(folder)) >= 4
    for event in ("cpu", "wall"):
        sums = Profile.read(*folder.glob(f"*.{event}.collapsed.gz"))
        assert sums.total > 0
        for inputs in (samples_files(folder), [folder]):
            assert (
                Profile.parse(sampler("merge", "-e", event, *inputs).stdout).stacks == sums.stacks
            )


def test_without_times_there_are_only_sums(java, sampler, folder):
    agent = "dir=profiles,loop=24h,times=false"
    service = java.start("Service", agent=agent)
    wait_for_cpu(service, 1.3)
    service.kill()
    assert_at_most_a_second_is_missing(java, sampler, folder, 1.3, agent)
    assert not samples_files(folder)


def test_a_killed_process_leaves_its_samples(java, sampler, folder):
    def listed():
        lines = sampler("samples", folder, "--json", "-e", "cpu").stdout.splitlines()
        return [json.loads(line) for line in lines]

    service = java.start("Service", agent="dir=profiles,loop=24h,wall")
    wait_for_cpu(service, 1.5)
    killed = time.time()
    service.kill()
    from_journal = listed()
    assert killed - 3 < max(sample["time_us"] for sample in from_journal) / 1e6 < time.time()
    java.run("Hello", agent="dir=profiles,loop=24h,event=alloc")
    assert not leftovers(folder) and len(samples_files(folder)) == 2
    assert sorted(listed(), key=str) == sorted(from_journal, key=str)


def test_a_damaged_journal_is_an_error_and_a_torn_one_is_not(java, sampler, folder):
    service = java.start("Service", agent="dir=profiles,loop=24h")
    wait_for_cpu(service, 2)
    service.kill()
    (journal,) = folder.glob("*.journal")
    whole = journal.read_bytes()
    journal.write_bytes(whole[:-3])
    assert "damaged" not in sampler("top", folder).stderr

    # The size of the second checkpoint, which follows the description and the first.
    at = 12
    for _ in range(2):
        at += 13 + int.from_bytes(whole[at + 1 : at + 5], "little")
    journal.write_bytes(whole[: at + 3] + bytes([whole[at + 3] ^ 1]) + whole[at + 4 :])
    assert "damaged" in sampler("top", journal, status=1).stderr
    assert "damaged" in sampler("top", folder, status=None).stderr
    java.run("Hello", agent="dir=profiles", stderr=r"[^\n]*it is damaged[^\n]*\n")
    recovered = sampler("top", folder)
    assert "damaged" in recovered.stdout + recovered.stderr


def assert_at_most_a_second_is_missing(java, sampler, folder, used, agent="dir=profiles"):
    assert len(list(folder.glob("*.journal"))) == 1
    seen = Profile.parse(sampler("merge", folder).stdout)
    assert used * 0.95 - 1 <= worker_seconds(seen)
    for _ in range(2):
        java.run("Hello", agent=agent)
        assert not list(folder.glob("*.journal"))
        assert Profile.read(*windows(folder)).having(WORKER).stacks == seen.having(WORKER).stacks
    assert sum(health(folder, "recovered")) == 1


@pytest.mark.parametrize(
    "agent", ["dir=profiles,loop=24h", "file=profiles/app-%t.collapsed.gz,loop=24h"]
)
def test_kill(java, sampler, folder, agent):
    folder.mkdir()
    service = java.start("Service", agent=agent)
    wait_for_cpu(service, 2)
    used = worker_cpu_seconds(service)
    service.kill()
    assert_at_most_a_second_is_missing(java, sampler, folder, used, agent)


def test_jvm_crash(java, sampler, folder):
    no_core = ["prlimit", "--core=0"]
    service = java.start("Service", agent="dir=profiles,loop=24h", prefix=no_core)
    wait_for_cpu(service, 2)
    service.send_signal(signal.SIGSEGV)
    wait_until(lambda: service.popen.poll() is not None, "the crash")
    service.finish(status=None, stdout=".*fatal error.*", stderr=None, crash=True)
    assert_at_most_a_second_is_missing(java, sampler, folder, 2)


@oldest_and_newest_jvm()
def test_exit_on_out_of_memory(java, sampler, folder):
    flags = ["-Xmx32m", "-XX:+ExitOnOutOfMemoryError"]
    service = java.start("Service", agent="dir=profiles,loop=24h", flags=flags)
    wait_for_cpu(service, 1.3)
    service.send_line("leak")
    service.finish(status=3, stdout=".*OutOfMemoryError.*")
    assert worker_seconds(Profile.parse(sampler("merge", folder).stdout)) >= 0.25


def test_kills_at_random_moments_leave_only_what_reads(java, sampler, folder):
    moments = random.Random(4)
    total = 0
    for _ in range(12):
        service = java.start("Service", 40, agent="dir=profiles,loop=20ms,interval=1ms")
        service.wait_for_output("ready")
        time.sleep(moments.uniform(0, 0.3))
        service.kill()
        previous, total = total, Profile.parse(sampler("merge", folder).stdout).count(WORKER)
        assert previous <= total
    java.run("Hello", agent="dir=profiles")
    assert not leftovers(folder)
    # A window this short has no journal yet, so a kill between its two files leaves only the first.
    alone = [path for path in folder.glob("*.samples") if not any(folder.glob(f"{path.stem}.*.gz"))]
    in_alone = sum(Profile.parse(sampler("merge", path).stdout).count(WORKER) for path in alone)
    assert Profile.read(*windows(folder)).count(WORKER) + in_alone == total > 0


def test_containers_with_the_same_pid_share_a_folder(java, sampler, folder):
    container = ["unshare", "--map-root-user", "--pid", "--fork", "--kill-child", "--mount-proc"]
    if subprocess.run([*container, "true"], capture_output=True).returncode != 0:
        pytest.skip("needs pid namespaces")

    # These containers share /tmp, where the JVM would name a file after its pid.
    inside = {"prefix": container, "flags": ["-XX:-UsePerfData"]}

    def start():
        return java.start("Service", agent="dir=profiles,loop=24h", **inside)

    def next_agent_has_recovered():
        java.run("Hello", agent="dir=profiles,service=next", **inside)
        return not dead.exists()

    def journals():
        return set(folder.glob("*.journal"))

    doomed = start()
    (dead,) = wait_until(journals, "a journal")
    living = [start(), start()]
    wait_until(lambda: len(journals()) == 3, "three journals")
    doomed.kill()
    wait_until(next_agent_has_recovered, "the killed container to end")
    assert len(journals()) == 2
    for service in living:
        service.finish()

    assert not leftovers(folder)
    assert {WINDOW_NAME.fullmatch(window.name)["pid"] for window in windows(folder)} == {"1"}
    served = [Profile.read(window) for window in windows(folder)]
    served = [profile for profile in served if "service" not in profile.metadata]
    assert len({profile.metadata["instance"] for profile in served}) == 3
    assert sum(health(folder, "recovered")) == 1


def test_java_tool_options_with_retention(java, folder):
    folder.mkdir()
    old = folder / "20200101T000000Z-web1-1-9f3c61d07a5be284.cpu.collapsed.gz"
    foreign = folder / "20200101T000000Z-baseline.collapsed.gz"
    old.touch()
    foreign.touch()
    option = f"-agentpath:{java.jvm.agent}=dir={folder},loop=100ms,maxsize=8k"
    services = [java.start("Service", env={"JAVA_TOOL_OPTIONS": option}) for _ in range(2)]
    seen = set()
    wait_until(lambda: seen.update(windows(folder)) or len(seen) > 60, "many windows")
    for service in services:
        service.finish(stderr=r"Picked up JAVA_TOOL_OPTIONS[^\n]*\n")

    assert leftovers(folder) == [foreign] and not old.exists()
    assert 2 << 10 < sum(file.stat().st_size for file in folder.iterdir()) < 20 << 10
    assert 1 <= len(samples_files(folder)) <= 4
    names = filter(None, (WINDOW_NAME.fullmatch(path.name) for path in seen))
    assert {int(name["pid"]) for name in names} >= {service.pid for service in services}


def resident_bytes(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"VmRSS:\s*(\d+)", status)[1]) << 10


def test_endless_distinct_stacks_stay_under_the_memory_limit(java, folder):
    limit = 16 << 20
    agent = f"dir=profiles,loop=24h,interval=1ms,memlimit={limit}"
    service = java.start("Service", 1800, agent=agent, flags=["-Xint", "-Xmx32m"])
    wait_for_cpu(service, 2)
    at_the_cap = resident_bytes(service)
    wait_for_cpu(service, 5)
    assert resident_bytes(service) - at_the_cap < limit / 2
    used = worker_cpu_seconds(service)
    service.finish(stderr=r"([^\n]*memlimit[^\n]*\n)?")

    assert sum(health(folder, "shortened")) > 0
    assert max(health(folder, "profiler_memory")) <= limit
    assert Profile.read(*windows(folder)).total / 1000 >= used * 0.95


def test_standard_output_takes_the_profile_after_the_programs_own(java):
    stdout = java.run("Split", 0.3, agent="file=/dev/stdout").stdout
    own, profile = stdout.split("\n", 1)
    assert own.startswith("sixty=") and Profile.parse(profile).count("Split.main") > 0

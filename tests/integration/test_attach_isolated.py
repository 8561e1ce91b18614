"""Attaching across users and namespaces."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from attaching import (
    as_user,
    assert_shows_the_worker,
    finish_recording,
    finish_unharmed,
    needs_root,
    public_folder,
    recording,
    sessions,
    start_resident,
)
from harness import HOTSPOT, OPENJ9, SAMPLER, Java, Profile, every_jvm, program_classes, wait_until

pytestmark = needs_root

OWNER, STRANGER = 54321, 54322
HAS_PEER_PIDFD = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) >= (6, 5)
needs_peer_pidfd = pytest.mark.skipif(not HAS_PEER_PIDFD, reason="needs Linux 6.5")
UNSHARE = ["unshare", "--pid", "--fork", "--kill-child", "--mount", "--net", "--ipc"]

# Arguments: the new root, the JDK's home, mount options for /tmp, and the command.
ENTER_ROOT = """
root=$1 home=$2 tmp_options=$3; shift 3
mount --bind "$root" "$root"
for folder in "$home" /etc /dev; do
    mkdir -p "$root$folder"; mount --rbind "$folder" "$root$folder"
done
mount -t proc proc "$root/proc"
[ -L "$root/tmp" ] || mount -t tmpfs -o "$tmp_options" tmpfs "$root/tmp"
ip link set lo up
cd "$root"; pivot_root . old; cd /
exec "$@"
"""


@pytest.fixture
def public(jvm):
    """A runner in a folder that has the program, and the product laid out as when installed."""
    with public_folder() as folder, Java(jvm, folder) as runner:
        shutil.copytree(program_classes("Resident", ()), folder / "classes")
        for path, place in ((SAMPLER, "bin"), (jvm.agent, "lib")):
            (folder / place).mkdir()
            shutil.copy(path, folder / place)
        subprocess.run(["chmod", "-R", "a+rX", folder], check=True)
        yield runner


def skip_without_namespaces():
    if subprocess.run([*UNSHARE, "true"]).returncode != 0:
        pytest.skip("namespaces are not allowed here")


def only_child(process):
    return int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text())


def start_as_owner(public, flags=()):
    if subprocess.run([*as_user(OWNER), "test", "-x", public.jvm.tool("java")]).returncode != 0:
        pytest.skip("other users cannot reach this JDK")
    classpath = [public.folder / "classes"]
    return start_resident(public, flags, prefix=as_user(OWNER), classpath=classpath, build=False)


@every_jvm(until=17)
def test_root_records_another_users_jvm_with_an_agent_that_it_cannot_read(public, tmp_path):
    (public.folder / "lib").chmod(0o700)
    process = start_as_owner(public)
    with recording(
        process.pid, tmp_path / "app.txt", command=[public.folder / "bin/sampler"]
    ) as client:
        finish_recording(client, signal.SIGINT)
    assert_shows_the_worker(tmp_path / "app.txt")
    assert (tmp_path / "app.txt").stat().st_uid == 0
    assert [path for path in Path("/tmp").glob(".sampler-*") if owner_of(path) == OWNER] == []
    finish_unharmed(process)


def owner_of(path):
    try:
        return path.stat().st_uid
    except FileNotFoundError:
        return None


def ask_agent_as(uid, pid, request):
    namespace = os.stat(f"/proc/{pid}/ns/pid").st_ino
    with socket.socket(socket.AF_UNIX) as caller:
        os.seteuid(uid)
        try:
            caller.connect(f"\0sampler/{namespace}/{pid}")
        finally:
            os.seteuid(0)
        try:
            caller.sendall(request.encode() + b"\0")
        except BrokenPipeError:
            pass
        return caller.recv(4096).decode()


def is_admitted_at_once(reply):
    """As far as this kernel allows."""
    return reply.startswith("ok\n") if HAS_PEER_PIDFD else "proof of access" in reply


def test_only_the_owner_and_root_control_the_agent(public):
    process = start_as_owner(public, [f"-agentpath:{public.folder}/lib/libsampler.so"])

    def sampler_as(uid, *words):
        command = [*as_user(uid), public.folder / "bin/sampler", *words, str(process.pid)]
        return subprocess.run(command, cwd=public.folder, capture_output=True, text=True)

    refusal = sampler_as(STRANGER, "stop")
    assert refusal.returncode == 1 and "owner" in refusal.stderr
    assert re.match("failed\n.*owner", ask_agent_as(STRANGER, process.pid, "stop 1"))
    assert is_admitted_at_once(ask_agent_as(0, process.pid, "status"))
    assert ask_agent_as(OWNER, process.pid, "dance").startswith("failed\n")
    assert len(sessions(process.pid)) == 1
    assert sampler_as(OWNER, "record", "-d", "0.1").returncode == 0
    assert sampler_as(OWNER, "stop").returncode == 0
    assert sessions(process.pid) == []
    finish_unharmed(process)


# Arguments: the socket's name, and requests. Prints the replies, as far as they come.
CALLER = """
import contextlib, json, socket, sys
replies = []
with socket.socket(socket.AF_UNIX) as caller, contextlib.suppress(ConnectionError):
    caller.connect("\\0" + sys.argv[1])
    for request in sys.argv[2:]:
        caller.sendall(request.encode() + b"\\0")
        replies.append(caller.recv(4096).decode())
print(json.dumps([reply for reply in replies if reply]))
"""
# One more than the agent has places for. Prints what the last is told.
IDLE_CALLERS = """
import socket, sys
callers = [socket.socket(socket.AF_UNIX) for _ in range(17)]
for caller in callers:
    caller.connect("\\0" + sys.argv[1])
print(callers[-1].recv(4096), flush=True)
sys.stdin.read()
"""
OWN_PROCESSES = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]


def ask_agent_from(prefix, pid, own_pid, *requests):
    name = f"sampler/{os.stat(f'/proc/{pid}/ns/pid').st_ino}/{own_pid}"
    return json.loads(
        subprocess.check_output([*prefix, sys.executable, "-c", CALLER, name, *requests])
    )


@pytest.mark.parametrize("where", ["host", "container"])
def test_a_container_that_shares_only_the_network_is_kept_out(java, tmp_path, where):
    skip_without_namespaces()
    prefix = OWN_PROCESSES if where == "container" else []
    process = start_resident(java, ["-XX:+DisableAttachMechanism"], options="", prefix=prefix)
    pid, own_pid = (only_child(process), 1) if prefix else (process.pid, process.pid)
    for guess in ("stop 1", "sampler-key-", ""):
        replies = ask_agent_from(OWN_PROCESSES, pid, own_pid, "status", guess, "status")
        assert [reply.split("\n")[0] for reply in replies] == ["failed", "failed"]
        assert "proof of access" in replies[0]

    # The host can prove its access, and a process inside need not.
    inside = ["nsenter", f"--target={pid}", "--pid", "--mount"] if prefix else []
    assert is_admitted_at_once(ask_agent_from(inside, pid, own_pid, "status")[0])
    assert len(sessions(pid)) == 1
    with recording(pid, tmp_path / "app.txt") as client:
        finish_recording(client, signal.SIGINT)
    assert_shows_the_worker(tmp_path / "app.txt")
    wait_until(lambda: "sampler-key" not in descriptors_of(pid), "the keys to be closed")
    finish_unharmed(process)


@needs_peer_pidfd
def test_callers_without_the_key_do_not_take_the_others_places(java):
    skip_without_namespaces()
    process = start_resident(java, agent="standby")
    name = f"sampler/{os.stat(f'/proc/{process.pid}/ns/pid').st_ino}/{process.pid}"
    words = [*OWN_PROCESSES, sys.executable, "-c", IDLE_CALLERS, name]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as callers:
        assert b"connected to the agent already" in callers.stdout.readline()
        assert sessions(process.pid) == []
    finish_unharmed(process)


def descriptors_of(pid):
    return subprocess.run(["ls", "-l", f"/proc/{pid}/fd"], capture_output=True, text=True).stdout


@needs_peer_pidfd
def test_a_caller_learns_nothing_of_the_environment(java, tmp_path):
    process = start_resident(java, agent="standby", env={"SECRET": "hunter2"})

    def ask(options):
        return ask_agent_from([], process.pid, process.pid, f"record {options}", "status")

    folder = f"{tmp_path}/.sampler-a"
    for options in ("dir=%s-%%{%s}", "dir=%s/%%{%s}/.sampler-b", "file=%s-%%{%s}.txt"):
        known, unknown = (ask(options % (folder, name))[0] for name in ("SECRET", "UNSET"))
        assert known == unknown and known.startswith("usage\n")
    texts = "service=%{SECRET},tag=a:%{SECRET},include=%{SECRET},log=%{SECRET}"
    started, status = ask(f"dir={folder},{texts}")
    assert started.startswith("ok\n") and texts in status and "hunter2" not in status
    finish_unharmed(process)
    assert list(tmp_path.glob("**/*hunter2*")) == []


def test_a_link_in_place_of_the_jvms_socket_is_not_followed(public, sampler, tmp_path):
    process = start_as_owner(public)
    link = Path(f"/tmp/.java_pid{process.pid}")
    with socket.socket(socket.AF_UNIX) as bait:
        bait.bind(str(public.folder / "bait"))
        bait.listen()
        bait.setblocking(False)
        link.symlink_to(public.folder / "bait")
        try:
            assert "not this JVM's socket" in sampler("record", process.pid, status=1).stderr
        finally:
            link.unlink()
        with pytest.raises(BlockingIOError):
            bait.accept()
    finish_unharmed(process)


@pytest.mark.parametrize("link", [os.symlink, os.link], ids=["symbolic", "hard"])
def test_a_link_in_place_of_a_window_is_not_read(public, tmp_path, link):
    secret = public.folder / "secret"
    secret.write_text("secret 1\n")
    secret.chmod(0o600)
    process = start_as_owner(public)
    with recording(process.pid, tmp_path / "app.txt") as client:
        folder = Path(sessions(process.pid)[0]["output"])
        name = "20300101T000000Z-host-1-0123456789abcdef.cpu.collapsed.gz"
        link(secret, folder / name)
        client.send_signal(signal.SIGINT)
        assert name in client.communicate()[1]
    assert "secret" not in Profile.read(tmp_path / "app.txt").frames
    assert secret.exists()
    finish_unharmed(process)


def make_bare_root(jvm, root):
    """It has what the JVM needs, and so neither the agent nor libunwind."""
    if jvm.home.is_relative_to("/tmp"):
        pytest.skip("the container's own /tmp would hide this JDK")
    programs = [jvm.tool("java"), shutil.which("setpriv")]
    libraries = [*jvm.home.glob("**/libjvm.so"), *jvm.home.glob("**/libj9*.so")]
    listing = subprocess.run(["ldd", *programs, *libraries], capture_output=True, text=True).stdout
    # A JDK may bring its own loader and C library.
    needed = {os.path.normpath(path) for path in re.findall(r"(/\S+) (?:\(0x|=>)", listing)}
    needed |= {
        Path(libc).with_name(name)
        for libc in needed
        if libc.endswith("/libc.so.6")
        for name in ("libgcc_s.so.1", "libm.so.6", "librt.so.1", "libdl.so.2", "libpthread.so.0")
        if Path(libc).with_name(name).exists()
    }
    for path in map(Path, [*needed, programs[1]]):
        if not path.is_relative_to(jvm.home):
            (root / path.parent.relative_to("/")).mkdir(parents=True, exist_ok=True)
            shutil.copy(path, root / path.relative_to("/"))
    shutil.copytree(program_classes("Resident", ()), root / "classes")
    for name in ("proc", "old", "var/tmp"):
        (root / name).mkdir(parents=True)
    subprocess.run(["chmod", "-R", "a+rX", root], check=True)
    (root / "var/tmp").chmod(0o1777)


def start_in_container(java, root, tmp_options="mode=1777"):
    """Returns the process, and the JVM's pid outside its namespace."""
    skip_without_namespaces()
    enter = ["sh", "-ec", ENTER_ROOT, "sh", str(root), str(java.jvm.home), tmp_options]
    prefix = [*UNSHARE, *enter, *as_user(OWNER)]
    process = java.start("Resident", prefix=prefix, classpath=[Path("/classes")], build=False)
    process.wait_for_output("ready")
    return process, only_child(process)


@every_jvm(kinds=(HOTSPOT, OPENJ9))
def test_record_brings_the_agent_into_a_container(java, sampler, tmp_path):
    root = tmp_path / "root"
    make_bare_root(java.jvm, root)
    (root / "tmp").mkdir()
    process, pid = start_in_container(java, root, "mode=1777,noexec")
    assert pid in [row["pid"] for row in json.loads(sampler("ps", "--json").stdout)]
    for name in ("first.txt", "second.txt"):
        with recording(pid, tmp_path / name) as client:
            finish_recording(client, signal.SIGINT)
        assert_shows_the_worker(tmp_path / name)
    assert "libunwind" in Path(f"/proc/{pid}/maps").read_text()
    inside = Path(f"/proc/{pid}/root")
    assert [*inside.glob("tmp/.sampler-*"), *inside.glob("tmp/.attach_pid*")] == []
    assert list(inside.glob("var/tmp/*")) == []
    result = process.finish(stdout="ready\n", stderr=None)
    assert "libunwind" not in result.stderr


@pytest.mark.parametrize("climb", ["", "../" * 20], ids=["absolute", "relative"])
def test_a_containers_links_are_followed_within_its_root(java, tmp_path, climb):
    root = tmp_path / "root"
    make_bare_root(java.jvm, root)
    twin = root / "elsewhere"
    twin.mkdir()
    twin.chmod(0o1777)
    (root / "tmp").symlink_to(f"{climb}/elsewhere")
    process, pid = start_in_container(java, root)
    with recording(pid, tmp_path / "app.txt") as client:
        assert list(twin.glob(".sampler-*"))
        process.finish(stdout="ready\n", stderr=None)
        finish_recording(client)
    assert_shows_the_worker(tmp_path / "app.txt")
    assert list(twin.glob(".sampler-*")) == []

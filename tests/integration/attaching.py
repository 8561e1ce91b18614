"""What the tests of the commands that attach share. They touch only JVMs that they start."""

import contextlib
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import OPENJ9, SAMPLER, Profile, wait_until

# JDK 21 and later say so themselves when an agent is loaded.
JVM_NOTICE = r"(WARNING: [^\n]*\n)*"

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


def start_resident(java, flags=(), **arguments):
    if java.jvm.kind == OPENJ9:  # In the common folder, attaching wakes every OpenJ9 JVM.
        flags = [f"-Dcom.ibm.tools.attach.directory={java.folder}/attach", *flags]
    process = java.start("Resident", flags=flags, **arguments)
    process.wait_for_output("ready")
    return process


def finish_unharmed(process):
    return process.finish(stdout="ready\n", stderr=JVM_NOTICE)


def sessions(pid):
    output = subprocess.check_output([SAMPLER, "status", str(pid), "--json"])
    return json.loads(output)["sessions"]


@contextlib.contextmanager
def recording(pid, output, *options, command=(SAMPLER,), **popen):
    """Yields a running `sampler record`, once it has some samples."""
    words = [*command, "record", str(pid), "-i", "1ms", "-o", output, *options]
    client = subprocess.Popen(words, stderr=subprocess.PIPE, text=True, **popen)

    def has_samples():
        assert client.poll() is None, client.stderr.read()
        return any(
            "/.sampler-" in each["output"] and each["samples"] > 30 for each in sessions(pid)
        )

    try:
        wait_until(has_samples, "the recording's first samples")
        yield client
    finally:
        client.kill()
        client.wait()
        client.stderr.close()


def finish_recording(client, signal=None):
    if signal:
        client.send_signal(signal)
    messages = client.communicate(timeout=120)[1]
    assert client.returncode == 0, messages
    return messages


def load_with_jcmd(java, process, options):
    words = [java.jvm.tool("jcmd"), str(process.pid), "JVMTI.agent_load", java.jvm.agent]
    assert "return code: 0" in subprocess.check_output([*words, f'"{options}"'], text=True)


def assert_shows_the_worker(path):
    Profile.read(path).assert_share("Resident.serve;Resident.work", 0.2)


def as_user(uid):
    return ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups"]


@contextlib.contextmanager
def public_folder():
    """Unlike tmp_path, other users can enter it."""
    folder = Path(tempfile.mkdtemp(prefix="sampler-test-"))
    folder.chmod(0o1777)
    try:
        yield folder
    finally:
        shutil.rmtree(folder)

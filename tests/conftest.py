"""Fixtures for every test that starts a JVM."""

import signal
import subprocess

import pytest

from harness import SAMPLER, Java
from harness.marks import JvmChoice


def pytest_configure():
    # A shell's background job ignores SIGINT, and nohup SIGHUP. JVMs would inherit that, and
    # -Xcheck:jni reports it. They do not inherit a handler.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
        signal.signal(signal.SIGHUP, lambda *_: None)


def pytest_generate_tests(metafunc):
    if "jvm" not in metafunc.fixturenames:
        return
    mark = metafunc.definition.get_closest_marker("jvms")
    if mark is None:
        return
    choice = mark.args[0]
    missing = pytest.mark.skip(reason=f"needs {choice} in SAMPLER_TEST_JVMS")
    jvms = [pytest.param(jvm, id=jvm.name) for jvm in choice.jvms()]
    metafunc.parametrize("jvm", jvms or [pytest.param(None, id="none", marks=missing)])


@pytest.fixture
def jvm():
    """The system's JDK, unless every_jvm(), one_jvm() or a module's own fixture chooses."""
    return JvmChoice().jvms()[0]


@pytest.fixture
def java(jvm, tmp_path, tmp_path_factory):
    """Runs programs in tmp_path, which holds only what they and the test write."""
    with Java(jvm, tmp_path, tmp_path_factory.mktemp("runs")) as runner:
        yield runner


@pytest.fixture
def sampler(tmp_path):
    """Runs the `sampler` command in tmp_path and checks its exit status, unless that is None."""

    def run(*args, status=0, **popen):
        popen = {"cwd": tmp_path, "text": True, "timeout": 120, **popen}
        result = subprocess.run([SAMPLER, *map(str, args)], capture_output=True, **popen)
        assert status in (None, result.returncode), f"{result.stdout}{result.stderr}"
        return result

    return run

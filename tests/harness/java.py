"""Runs Java programs, with or without the agent, and checks that they came to no harm."""

import contextlib
import functools
import itertools
import os
import re
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Mapping, Sequence, TypeVar

from .jvms import Jvm
from .profile import Profile
from .programs import native_library, program_classes

T = TypeVar("T")

TIMEOUT = 120  # seconds; it only has to tell a hang from a busy machine
HIDDEN_VARIABLES = {"JAVA_TOOL_OPTIONS", "_JAVA_OPTIONS", "JDK_JAVA_OPTIONS", "LD_LIBRARY_PATH"}
STRAY_STDOUT = re.compile(r"^(\[?sampler\b|Warning:|WARNING|.* VM warning:|\[.*\]\[warning)", re.M)


def wait_until(condition: Callable[[], T], what: str = "a condition", timeout: float = 60) -> T:
    """Returns the first true value of `condition`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {timeout} s for {what}"
        time.sleep(0.05)
    return value


@dataclass
class Result:
    pid: int
    status: int
    stdout: str
    stderr: str
    profile_path: Path | None

    @functools.cached_property
    def profile(self) -> Profile:
        assert self.profile_path, "this run chose its own output: use Profile.read()"
        return Profile.read(self.profile_path)

    @property
    def figures(self) -> dict[str, int]:
        """The `name=number` pairs that the program printed."""
        return {name: int(value) for name, value in re.findall(r"(\w+)=(-?\d+)", self.stdout)}


class Process:
    """A running command. Its output goes to files, so that it never blocks on a pipe."""

    def __init__(
        self,
        command: list[str],
        folder: Path,
        logs: Path,
        env: Mapping[str, str],
        profile_path: Path | None = None,
        slowness: float = 1,
    ):
        self.command, self.folder, self.profile_path = command, folder, profile_path
        self._slowness = slowness
        self._stdout, self._stderr = logs.with_suffix(".out"), logs.with_suffix(".err")
        inherited = {k: v for k, v in os.environ.items() if k not in HIDDEN_VARIABLES}
        with open(self._stdout, "wb") as stdout, open(self._stderr, "wb") as stderr:
            self.popen = subprocess.Popen(
                command,
                cwd=folder,
                env={**inherited, **env},
                stdin=subprocess.PIPE,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )
        self.pid = self.popen.pid

    @property
    def stdout(self) -> str:
        return self._stdout.read_text(errors="replace")

    @property
    def stderr(self) -> str:
        return self._stderr.read_text(errors="replace")

    def wait_for_output(self, text: str) -> None:
        def printed() -> bool:
            ended = self.popen.poll() is not None
            found = text in self.stdout
            assert found or not ended, f"ended without printing {text!r}\n{self}"
            return found

        wait_until(printed, f"the output {text!r}", TIMEOUT * self._slowness)

    def send_line(self, line: str = "") -> None:
        assert self.popen.stdin
        self.popen.stdin.write(f"{line}\n".encode())
        self.popen.stdin.flush()

    def send_signal(self, number: int) -> None:
        self.popen.send_signal(number)

    def finish(
        self,
        status: int | None = 0,
        stdout: str | None = None,
        stderr: str | None = "",
        crash: bool = False,
        timeout: float = TIMEOUT,
    ) -> Result:
        """Closes standard input, waits for the end, and checks it.

        `stdout` and `stderr` are regular expressions for the whole output. None accepts any status,
        any standard error, and any standard output but the agent's and the JVM's warnings.
        """
        try:
            self.popen.communicate(timeout=timeout * self._slowness)
        except subprocess.TimeoutExpired:
            self.kill()
            raise AssertionError(f"still running after {timeout} s\n{self}") from None
        logs = [*self.folder.glob(f"hs_err_pid{self.pid}.log")]
        logs += self.folder.glob(f"javacore.*.{self.pid}.*.txt")
        report = logs[0].read_text(errors="replace")[:5000] if logs else "no crash log"
        assert bool(logs) == crash, f"{report}\n{self}"
        assert status in (None, self.popen.returncode), f"status {self.popen.returncode}\n{self}"
        for pattern, text in ((stdout, self.stdout), (stderr, self.stderr)):
            assert pattern is None or re.fullmatch(pattern, text, re.S), f"wrong output\n{self}"
        assert stdout is not None or not STRAY_STDOUT.search(self.stdout), f"stray output\n{self}"
        return Result(self.pid, self.popen.returncode, self.stdout, self.stderr, self.profile_path)

    def kill(self) -> None:
        if self.popen.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
        self.popen.wait()

    def __repr__(self) -> str:
        command = " ".join(self.command)
        return f"$ {command}\nstdout: {self.stdout[-3000:]}\nstderr: {self.stderr[-3000:]}"


class Java:
    """Starts programs on one JVM, in `folder`. Leaving the `with` block kills what still runs."""

    _run_numbers = itertools.count(1)

    def __init__(self, jvm: Jvm, folder: Path, log_folder: Path | None = None):
        self.jvm, self.folder = jvm, folder
        self._log_folder = log_folder or folder
        self._processes: list[Process] = []

    def __enter__(self) -> "Java":
        return self

    def __exit__(self, *exception: object) -> None:
        for process in self._processes:
            process.kill()

    def library(self, file_name: str, *flags: str) -> Path:
        return native_library(file_name, *flags, jvm=self.jvm)

    def command(
        self,
        program: str,
        *args: object,
        agent: str | None = None,
        flags: Sequence[str] = (),
        classpath: Sequence[Path] = (),
        build: bool = True,
    ) -> list[str]:
        """`agent` is the agent's exact options. With `build`, `program` is in tests/programs."""
        command = [*self.jvm.command(), *flags]
        if agent is not None:
            command.append(f"-agentpath:{self.jvm.agent}{'=' if agent else ''}{agent}")
        if build:
            classpath = [program_classes(program, classpath), *classpath]
        if classpath:
            command += ["-cp", ":".join(map(str, classpath))]
        return [*command, program, *map(str, args)]

    def start(
        self,
        program: str,
        *args: object,
        options: str | None = None,
        prefix: Sequence[str] = (),
        env: Mapping[str, str] | None = None,
        **command: Any,
    ) -> Process:
        """`options` loads the agent with these options and a `file` for Result.profile.

        `prefix` goes before the command, as `prlimit` would. The rest is as for command().
        """
        name = self._log_folder / f"run-{next(self._run_numbers)}"
        profile_path = None
        if options is not None:
            profile_path = name.with_suffix(".collapsed.gz")
            command["agent"] = ",".join(filter(None, [f"file={profile_path}", options]))
        words = [*prefix, *self.command(program, *args, **command)]
        process = Process(words, self.folder, name, env or {}, profile_path, self.jvm.slowness)
        self._processes.append(process)
        return process

    def run(self, program: str, *args: object, **arguments: Any) -> Result:
        """Takes the arguments of start() and of Process.finish()."""
        names = arguments.keys() & {"status", "stdout", "stderr", "crash", "timeout"}
        checks = {name: arguments.pop(name) for name in names}
        return self.start(program, *args, **arguments).finish(**checks)

    def profile(self, program: str, *args: object, options: str = "", **arguments: Any) -> Profile:
        return self.run(program, *args, options=options, **arguments).profile

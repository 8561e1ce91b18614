"""The profilers that the measurements compare."""

import functools
import os
import platform
import zipfile
from pathlib import Path

from harness import Jvm, Profile
from harness.maven import maven_jar

PEER_VERSION = "4.6"
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "sampler"


class Profiler:
    """No profiler at all, and the base of the real ones."""

    name = "none"
    thread_prefix = "no such thread"  # how the names of its own threads start

    def flags(self, jvm: Jvm, folder: Path, options: str = "") -> list[str]:
        """JVM flags that profile the whole run into `folder`."""
        return []

    def continuous_flags(self, jvm: Jvm, folder: Path, window: int, events: str) -> list[str]:
        """JVM flags that keep writing each sample to `folder`, in windows of so many seconds."""
        return self.flags(jvm, folder)

    def read(self, folder: Path) -> Profile:
        return Profile.read(*folder.glob("profile.collapsed*"))


class Sampler(Profiler):
    name = "sampler"
    thread_prefix = "sampler"

    def flags(self, jvm: Jvm, folder: Path, options: str = "") -> list[str]:
        return _agent(jvm.agent, "strict", f"file={folder}/profile.collapsed.gz", options)

    def continuous_flags(self, jvm: Jvm, folder: Path, window: int, events: str) -> list[str]:
        return _agent(jvm.agent, "strict", f"dir={folder}/windows", f"loop={window}s", events)


class AsyncProfiler(Profiler):
    name = "async-profiler"
    thread_prefix = "Async-profiler"

    def flags(self, jvm: Jvm, folder: Path, options: str = "") -> list[str]:
        return self._start(f"file={folder}/profile.collapsed", options)

    def continuous_flags(self, jvm: Jvm, folder: Path, window: int, events: str) -> list[str]:
        return self._start(f"file={folder}/window-%t.jfr", f"loop={window}s", events)

    def _start(self, *options: str) -> list[str]:
        return _agent(async_profiler_library(), "start,event=ctimer,quiet", *options)


class FlightRecorder(Profiler):
    name = "JFR"
    thread_prefix = "JFR"

    def flags(self, jvm: Jvm, folder: Path, options: str = "") -> list[str]:
        # The "profile" settings sample every 10 ms, as the others do.
        return [f"-XX:StartFlightRecording=settings=profile,filename={folder}/profile.jfr"]


NONE, SAMPLER, PEER, JFR = Profiler(), Sampler(), AsyncProfiler(), FlightRecorder()


def _agent(library: Path, *options: str) -> list[str]:
    return [f"-agentpath:{library}={','.join(filter(None, options))}"]


@functools.cache
def async_profiler_library() -> Path:
    """The released binary, fetched with Maven on first use."""
    folder = CACHE / f"async-profiler-{PEER_VERSION}"
    member = f"linux-{'x64' if platform.machine() == 'x86_64' else 'arm64'}/libasyncProfiler.so"
    if not (folder / member).exists():
        jar = maven_jar(f"tools.profiler:async-profiler:{PEER_VERSION}")
        with zipfile.ZipFile(jar) as archive:
            archive.extract(member, folder)
    return folder / member

"""Programs to measure on. Each keeps busy until its JVM has used a given CPU time."""

import contextlib
import shutil
import socket
import subprocess
import urllib.request
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Callable, Iterator, Sequence

from harness import Java, Jvm, Process, javac, program_classes, wait_until
from harness.maven import maven_jars
from harness.spans import SPRING, otel_agent_flags

JARS = Path("/usr/share/java")
SCRIPTS = Path(__file__).parent / "scripts"
TOMCAT_HOME = Path("/usr/share/tomcat10")
FOREVER = 1_000_000  # seconds


@dataclass
class Launch:
    """What tests/programs/bench/Repeat.java is to call, and what it needs for that."""

    main_class: str
    arguments: Sequence[object] = ()
    classpath: Sequence[Path] = ()
    flags: Sequence[str] = ()
    method: str = "main"
    url: str | None = None  # of a server, for wrk to load


@dataclass
class Workload:
    name: str
    prepare: Callable[[Jvm, Path], Launch] = field(repr=False)
    since: int = 8
    until: int | None = None
    threads: str = "workload"  # a glob for the names of the threads that do the work
    warm_up: float = 0  # CPU seconds that pass before it gets to its work

    def runs_on(self, jvm: Jvm) -> bool:
        return self.since <= jvm.version <= (self.until or jvm.version)

    @contextlib.contextmanager
    def running(
        self, java: Java, seconds: float, flags: Sequence[str], **arguments: Any
    ) -> Iterator[Process]:
        launch = self.prepare(java.jvm, java.folder)
        process = java.start(
            "Repeat",
            seconds + self.warm_up,
            launch.main_class,
            launch.method,
            *launch.arguments,
            classpath=[program_classes("Repeat"), *launch.classpath],
            flags=[*launch.flags, *flags],
            build=False,
            **arguments,
        )
        with _requests(launch.url, process) if launch.url else contextlib.nullcontext():
            yield process


@contextlib.contextmanager
def _requests(url: str, server: Process) -> Iterator[None]:
    def answers() -> bool:
        assert server.popen.poll() is None, f"the server ended\n{server}"
        with contextlib.suppress(OSError):
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            return bool(direct.open(url, timeout=60).read())
        return False

    wait_until(answers, url, timeout=300)
    command = ["wrk", "--threads", "1", "--connections", "8", "--duration", "2h", url]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as wrk:
        try:
            yield
        finally:
            wrk.kill()


def _test_program(name: str) -> Callable[[Jvm, Path], Launch]:
    return lambda jvm, folder: Launch(name, [FOREVER], [program_classes(name)])


def _javac(jvm: Jvm, folder: Path) -> Launch:
    arguments = javac.arguments(jvm, folder)
    return Launch(javac.MAIN_CLASS, arguments, javac.classpath(jvm), method="compile")


def _ecj(jvm: Jvm, folder: Path) -> Launch:
    javac.unpack(jvm, folder / "src", "java.xml", "com/", "jdk/")
    # ecj cannot patch a module, so it reports a few errors in this source, and compiles the rest.
    arguments = ["-17", "-nowarn", "-proceedOnError", "-noExit", "-d", "none", "-proc:none", "src"]
    return Launch(
        "org.eclipse.jdt.internal.compiler.batch.Main", arguments, [JARS / "eclipse-jdt-core.jar"]
    )


def _h2(jvm: Jvm, folder: Path) -> Launch:
    return Launch("Ledger", classpath=[program_classes("Ledger"), JARS / "h2.jar"])


def _jruby(jvm: Jvm, folder: Path) -> Launch:
    home = Path("/usr/share/jruby")
    flags = [f"-Djruby.home={home}", "-Djruby.compile.invokedynamic=true"]
    arguments = ["--disable-gems", SCRIPTS / "words.rb"]
    return Launch("org.jruby.Main", arguments, [home / "lib/jruby.jar"], flags)


def _rhino(jvm: Jvm, folder: Path) -> Launch:
    arguments = ["-opt", "9", SCRIPTS / "words.js"]
    return Launch("org.mozilla.javascript.tools.shell.Main", arguments, [JARS / "js.jar"])


def _groovy(jvm: Jvm, folder: Path) -> Launch:
    jars = sorted(Path("/usr/share/groovy/lib").glob("*.jar"))
    return Launch("groovy.ui.GroovyMain", [SCRIPTS / "words.groovy"], jars)


def _nashorn(jvm: Jvm, folder: Path) -> Launch:
    return Launch("Script", ["nashorn", SCRIPTS / "words.js"], [program_classes("Script")])


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as unused:
        return int(unused.getsockname()[1])


def _tomcat(jvm: Jvm, folder: Path) -> Launch:
    (folder / "conf").mkdir()
    shutil.copy(SCRIPTS / "server.xml", folder / "conf")
    for name in ("web.xml", "catalina.properties"):
        shutil.copy(TOMCAT_HOME / "skel/conf" / name, folder / "conf")
    port = _free_port()
    return Launch(
        "org.apache.catalina.startup.Bootstrap",
        ["start"],
        [TOMCAT_HOME / "bin/bootstrap.jar", TOMCAT_HOME / "bin/tomcat-juli.jar"],
        [f"-Dcatalina.home={TOMCAT_HOME}", f"-Dcatalina.base={folder}", f"-Dhttp.port={port}"],
        url=f"http://127.0.0.1:{port}/examples/servlets/servlet/RequestHeaderExample",
    )


def _spring(jvm: Jvm, folder: Path) -> Launch:
    jars, port = maven_jars(*SPRING), _free_port()
    classpath = [program_classes("ShopServer", jars), *jars]
    url = f"http://127.0.0.1:{port}/cart/7"
    return Launch("ShopServer", [port], classpath, otel_agent_flags(), url=url)


JAVAC = Workload("javac", _javac)
TOMCAT = Workload("tomcat", _tomcat, since=11, threads="http-nio-*", warm_up=12)
SHOP = Workload("spring", _spring, since=21, threads="http-nio-*", warm_up=30)
WORKLOADS = [
    JAVAC,
    Workload("stubs", _test_program("Stubs")),
    Workload("intrinsics", _test_program("Intrinsics")),
    Workload("jruby", _jruby, warm_up=4),
    Workload("rhino", _rhino),
    Workload("groovy", _groovy),
    Workload("nashorn", _nashorn, until=14),
    Workload("ecj", _ecj, since=17, warm_up=2),
    Workload("h2", _h2, since=11),
    TOMCAT,
]

"""`-prof sampler` under the real JMH."""

import re
import shutil
import subprocess

import pytest

from harness import BUILD, Profile
from harness.maven import MavenError, maven_jars
from harness.paths import ROOT

JAR = BUILD / "sampler-jmh.jar"
SUM = "phases.Phases.work-thrpt-kind=sum"
ALLOCATE = "phases.Phases.work-thrpt-kind=a+2fb+20+3cc+3e"
WALL_INTERVAL = 0.01


@pytest.fixture(scope="module")
def class_path(tmp_path_factory):
    if not JAR.exists():
        pytest.skip("sampler-jmh.jar is not built")
    try:
        jars = maven_jars("org.openjdk.jmh:jmh-generator-annprocess:1.37")
    except MavenError as error:
        pytest.skip(str(error))
    classes = tmp_path_factory.mktemp("jmh")
    path = ":".join(map(str, [classes, *jars]))
    processor = ["-processor", "org.openjdk.jmh.generators.BenchmarkProcessor"]
    source = ROOT / "tests/programs/jmh/Phases.java"
    subprocess.run(["javac", "-cp", path, *processor, "-d", classes, source], check=True)
    return path


@pytest.fixture
def jmh(jvm, class_path, tmp_path):
    def run(*arguments, jar=JAR):
        (tmp_path / "tmp").mkdir(exist_ok=True)
        flags = [f"-Djava.io.tmpdir={tmp_path / 'tmp'}", "-cp", f"{class_path}:{jar}"]
        usual = ["-wi", "1", "-w", "300ms", "-i", "2", "-r", "300ms", "-foe", "true"]
        command = [*jvm.command(), *flags, "org.openjdk.jmh.Main", *usual, *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)

    return run


def test_each_set_of_parameters_gets_its_measured_iterations(jmh, tmp_path):
    options = f"sampler:dir=out;wall={WALL_INTERVAL}s;alloc=64k"
    result = jmh("-f", "2", "-jvmArgs", "-Xmx64m -XX:+UseSerialGC", "-prof", options)
    assert result.returncode == 0, result.stdout + result.stderr
    names = {path.name for path in (tmp_path / "out").iterdir()}
    assert names == {
        f"{stem}{event}.{suffix}"
        for stem in (SUM, ALLOCATE)
        for event in ("", ".alloc", ".wall")
        for suffix in ("collapsed.gz", "html")
    }
    cpu = Profile.read(tmp_path / "out" / f"{SUM}.collapsed.gz")
    assert cpu.metadata["merged"] == "4" and cpu.count("phases/Phases.sum") > 0
    wall = Profile.read(tmp_path / "out" / f"{SUM}.wall.collapsed.gz")
    assert 0.6 < wall.count("phases/Phases.work") * WALL_INTERVAL < 2.4
    allocation = Profile.read(tmp_path / "out" / f"{ALLOCATE}.alloc.collapsed.gz")
    assert allocation.count("phases/Phases.allocate") > 0.5 * allocation.total
    assert allocation.count("phases/Phases.warmUp") == 0
    assert len(re.findall(r"^Flame graph: .*\.html$", result.stdout, re.MULTILINE)) == 6
    assert re.search(r"^ +[\d.]+% .* phases/Phases\.sum$", result.stdout, re.MULTILINE)


def test_the_jar_alone_is_enough_and_leaves_warm_up_forks_out(jmh, tmp_path):
    (tmp_path / "a/b/c").mkdir(parents=True)
    jar = shutil.copy(JAR, tmp_path / "a/b/c")
    result = jmh("-f", "1", "-wf", "1", "-p", "kind=sum", "-prof", "sampler", jar=jar)
    assert result.returncode == 0, result.stdout + result.stderr
    cpu = Profile.read(tmp_path / "sampler-jmh" / f"{SUM}.collapsed.gz")
    assert cpu.metadata["merged"] == "2" and cpu.count("phases/Phases.sum") > 0
    assert not list((tmp_path / "tmp").glob("sampler-jmh*"))


@pytest.mark.parametrize(
    "arguments, cause",
    [
        (["-f", "1", "-prof", "sampler:intervall=1ms"], "did you mean 'interval'"),
        (["-f", "1", "-prof", "sampler:file=a.html"], "takes no 'file'"),
        (["-f", "1", "-prof", "sampler:home=nowhere"], "home=nowhere has no libsampler.so"),
        (["-f", "0", "-prof", "sampler"], "needs a forked JVM"),
    ],
)
def test_a_mistake_is_named(jmh, arguments, cause):
    result = jmh(*arguments)
    assert result.returncode != 0 and cause in result.stdout + result.stderr


def test_maven_installs_the_builds_version(sampler):
    version = re.search(r"<version>(.*)</version>", (ROOT / "pom.xml").read_text())[1]
    assert sampler("--version").stdout.split() == ["sampler", version]

"""JFR files, in the readers that people have. `make test-peers` tries two more."""

import json
import re
import struct
import subprocess
from collections import Counter, defaultdict

import pytest

from harness import BUILD, Profile, every_jvm, one_jvm
from harness.examples import TRACE, shop
from harness.logs import Log, micros_at
from harness.maven import MavenError, maven_jars

QUICK = "-XX:TieredStopAtLevel=1"
CONVERTER = "tools.profiler:jfr-converter:4.5"
EVERY_EVENT = "interval=2ms,wall=10ms,alloc=64k,live,lock"


def jars(artifact):
    try:
        return maven_jars(artifact)
    except MavenError as problem:
        pytest.skip(str(problem))


def jfr(jvm, *args):
    if not jvm.tool("jfr").exists():
        pytest.skip("this JDK has no jfr command")
    command = [jvm.tool("jfr"), f"-J{QUICK}", "-J-Dfile.encoding=UTF-8", *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def read_events(jvm, path, *options):
    found = defaultdict(list)
    text = jfr(jvm, "print", "--json", "--stack-depth", 99, *options, path)
    for event in json.loads(text)["recording"]["events"]:
        found[event["type"].split(".")[1]].append(event["values"])
    return found


def count_events(jvm, path):
    rows = re.findall(r"^ \w+\.(\w+) +(\d+) ", jfr(jvm, "summary", path), re.MULTILINE)
    return {name: int(count) for name, count in rows}


def convert(jvm, path, *options):
    output = path.with_suffix(".collapsed")
    command = [jvm.tool("java"), QUICK, "-jar", *jars(CONVERTER), "-o", "collapsed", *options]
    subprocess.run([*command, path, output], capture_output=True, check=True)
    return Profile.read(output)


def frames_of(event):
    return [
        (
            frame["method"]["type"]["name"],
            frame["method"]["name"],
            frame["lineNumber"],
            frame["type"],
        )
        for frame in event["stackTrace"]["frames"]
    ]


def chunks_of(path):
    """The size, start and duration of each."""
    data, at, chunks = path.read_bytes(), 0, []
    while at < len(data):
        magic, size, start, duration = struct.unpack_from(">4s4xq16xqq", data, at)
        assert magic == b"FLR\0"
        chunks.append((size, start, duration))
        at += size
    assert at == len(data)
    return chunks


@pytest.fixture
def recording(sampler, tmp_path):
    """Two windows, and so twice the example's totals, but for the live objects."""
    shop(0, **{"notice.example": "something was left out"}).write(tmp_path / "windows")
    shop(60).write(tmp_path / "windows")
    assert "only the last of each process" in sampler("merge", "windows", "-o", "a.jfr").stderr
    return tmp_path / "a.jfr"


@every_jvm(since=11)
def test_the_jdk_reads_every_event(jvm, recording):
    events = read_events(jvm, recording)
    samples = events["ExecutionSample"]
    assert Counter(frames_of(s)[0][1] for s in samples) == {"price": 6, "vfs_read": 2, "go": 10}
    first, native, joined = samples[0], samples[3], samples[4:9]
    assert (first["spanId"], first["traceIdHi"], first["traceIdLo"]) == (TRACE + 1, 0, TRACE)
    assert first["labels"] == "endpoint=/é" and native["labels"] is None
    assert native["sampledThread"]["javaName"] == "io ☃"
    assert frames_of(native) == [
        ("", "vfs_read", 0, "Kernel"),
        ("", "inflate", 0, "Native"),
        ("", "Zip::fill", 0, "C++"),
        ("shop/Zip", "fill", 12, "Inlined"),
        ("shop/Zip", "read", 9, "C1 compiled"),
        ("shop/Main", "main", 3, "Interpreted"),
    ]
    assert joined[0]["stackTrace"]["truncated"] and not first["stackTrace"]["truncated"]
    assert len({sample["startTime"] for sample in joined}) == 5

    wall = Counter()
    for sample in events["WallClockSample"]:
        wall[sample["state"]] += sample["samples"]
    assert wall == {"STATE_PARKED": 10000, "STATE_RUNNABLE": 6}
    allocations = [
        (e["objectClass"]["name"], e["weight"]) for e in events["ObjectAllocationSample"]
    ]
    assert allocations == [("[B", 4096), ("[[Lshop/Item;", 3072)] * 2
    assert [event["allocationSize"] for event in events["LiveObject"]] == [2048]
    assert [event["size"] for event in events["Malloc"]] == [512] * 2
    monitors = [(e["duration"], e["previousOwner"]["osName"]) for e in events["JavaMonitorEnter"]]
    assert monitors == [("PT0.3S", "idle")] * 2
    assert [event["duration"] for event in events["ThreadPark"]] == ["PT0.2S"] * 2
    assert [event["duration"] for event in events["GCPhasePause"]] == ["PT0.04S"] * 2
    assert len(events["ExecuteVMOperation"]) == 4
    assert [(e["event"], e["weight"]) for e in events["Sample"]] == [("holder", 10**8)] * 2
    assert [event["name"] for event in events["Request"]] == ["GET /cart"] * 2
    properties = {event["name"]: event["value"] for event in events["Property"]}
    assert properties["notice.example"] == "something was left out"
    assert "only the last" in properties["notice.snapshots"]


@one_jvm(since=21)
def test_the_jdk_prints_it_and_makes_its_views(jvm, recording):
    assert "shop.Cart.price() line: 21" in jfr(jvm, "print", recording)
    for view, expected in {
        "hot-methods": r"shop\.Deep\.go\(\) +10 +55\.56%",
        "allocation-by-site": r"shop\.Cart\.add\(\) +57\.14%",
        "contention-by-site": r"shop\.Cart\.add\(\) +2 +300 ms",
        "gc-pauses": r"Total Pause Time: 80\.0 ms\s+Number of Pauses: 2",
    }.items():
        assert re.search(expected, jfr(jvm, "view", view, recording))


@one_jvm(since=17)
def test_mission_control_has_our_totals(java, recording):
    classpath = jars("org.openjdk.jmc:flightrecorder:9.1.2")
    # It says the same of the JDK's own files.
    warnings = r"([^\n]*\nWARNING: Could not find field with name 'virtual'[^\n]*\n)*"
    result = java.run(
        "MissionControl", recording, classpath=classpath, flags=[QUICK], stderr=warnings
    )
    assert result.figures == dict(
        cpu=18, alloc=14336, monitor=6 * 10**8, park=4 * 10**8, collections=8 * 10**7
    )
    assert (
        "io in void .vfs_read()" in result.stdout
        and "main in void shop.Cart.price()" in result.stdout
    )


def test_async_profilers_converter_has_our_totals(jvm, recording):
    cpu = convert(jvm, recording, "--cpu", "--threads", "--lines")
    assert cpu.total == 18
    assert cpu.stacks["[main tid=421]", "shop/Main.main:3_[0]", "shop/Cart.price:21_[j]"] == 6
    assert convert(jvm, recording, "--wall").total == 10006
    for event, total in dict(alloc=14336, live=2048, nativemem=1024, lock=10**9).items():
        assert convert(jvm, recording, f"--{event}", "--total").total == total


def test_wall_time_alone_is_execution_samples_in_bounded_chunks(jvm, sampler, tmp_path):
    log = Log()
    for number in range(100):
        stack = f"Pool.take{number}"
        log.wait("wall", number / 10, number / 10 + 50, stack, thread=f"t{number}", state="parked")
    sampler("merge", log.write(tmp_path), "-o", "a.jfr")
    chunks = chunks_of(tmp_path / "a.jfr")
    assert len(chunks) > 1 and max(size for size, _, _ in chunks) < 9 << 20
    assert chunks[0][1] == micros_at(0) * 1000
    assert sum(duration for _, _, duration in chunks) == 60 * 10**9
    stacks = convert(jvm, tmp_path / "a.jfr", "--wall").stacks
    assert stacks == {(f"Pool.take{number}_[j]",): 5000 for number in range(100)}


def test_later_chunks_and_joined_files_keep_their_own_names(jvm, sampler, tmp_path):
    for minute, thread in enumerate(["ab", "ba", "c"]):  # the first two have one id
        log = Log(60 * minute).row("cpu", 60 * minute, f"Main.m{minute}", thread=thread)
        log.write(tmp_path / ("early" if minute < 2 else "late"))
    for folder in ("early", "late"):
        sampler("merge", folder, "-o", f"{folder}.jfr")
    joined = b"".join((tmp_path / name).read_bytes() for name in ("early.jfr", "late.jfr"))
    (tmp_path / "a.jfr").write_bytes(joined)
    samples = read_events(jvm, tmp_path / "a.jfr")["ExecutionSample"]
    found = [(frames_of(s)[0][1], s["sampledThread"]["osName"]) for s in samples]
    assert found == [("m0", "ab"), ("m1", "ba"), ("m2", "c")]


def test_a_cut_keeps_what_is_in_it(jvm, sampler, tmp_path):
    shop().write(tmp_path / "windows")
    start, end = (f"@{micros_at(seconds) / 1e6}" for seconds in (1.5, 6.1))
    sampler(
        "merge", "windows", "--from", start, "--to", end, "--no-native", "--total", "-o", "a.jfr"
    )
    events = read_events(jvm, tmp_path / "a.jfr")
    assert [frames_of(s)[0][1] for s in events["ExecutionSample"]] == ["fill"] + ["go"] * 5
    assert [event["duration"] for event in events["JavaMonitorEnter"]] == ["PT0.1S"]


def test_sums_are_refused(sampler, tmp_path):
    (tmp_path / "sums.collapsed").write_text("a;b 3\n")
    message = sampler("merge", "sums.collapsed", "-o", "a.jfr", status=1).stderr
    assert re.search(r"sums\.collapsed.*no single samples.*\.samples", message, re.DOTALL)
    assert not (tmp_path / "a.jfr").exists()


def test_an_absurd_weight_is_an_error(sampler, tmp_path):
    path = Log().row("cpu", 1, "a", 1 << 60).write(tmp_path)
    assert "too large" in sampler("merge", path, "-o", "a.jfr", status=1).stderr


@pytest.mark.skipif(not (BUILD / "sampler.jar").exists(), reason="sampler.jar was not built")
@pytest.mark.parametrize("way", ["agent", "run"])
def test_a_real_jvm_gives_every_event(java, sampler, tmp_path, way):
    agent = f"jfr,sig,{EVERY_EVENT}" if way == "agent" else None
    command = java.command("EveryEvent", classpath=[BUILD / "sampler.jar"], agent=agent)
    if way == "run":
        output = sampler("run", "-O", EVERY_EVENT, "-o", "a.jfr", "--", *command, input="\n").stdout
    else:
        output = subprocess.check_output(command, input="\n", text=True, cwd=tmp_path)
    (path,) = tmp_path.iterdir()
    assert re.fullmatch(r"(a|sampler-\d+)\.jfr", path.name)
    counts = count_events(java.jvm, path)
    for name in ("WallClockSample", "LiveObject", "JavaMonitorEnter", "GCPhasePause"):
        assert counts[name] > 0
    assert "EveryEvent.compute()" in jfr(
        java.jvm, "print", "--events", "ExecutionSample", "--stack-depth", 30, path
    )
    profile = convert(java.jvm, path, "--alloc", "--total")
    allocated = profile.count(lambda stack: "EveryEvent.allocate" in ";".join(stack))
    assert allocated == pytest.approx(int(re.search(r"alloc=(\d+)", output)[1]), rel=0.5)

"""Files that other profilers write. `go tool pprof` says what is in them."""

import collections
import gzip
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import Profile
from harness.windows import write_window

GO_PROGRAM = Path(__file__).parents[1] / "programs/go/profiles.go"

needs_go = pytest.mark.skipif(not shutil.which("go"), reason="needs go")


def go(*args, cwd):
    return subprocess.run(["go", *args], cwd=cwd, capture_output=True, check=True).stdout


def varint(number):
    number &= (1 << 64) - 1
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


class Pprof:
    """Builds a profile.proto. Fields are given by number, and texts go to the string table."""

    def __init__(self, *types, period=None):
        self.strings, self.locations = [""], {}
        self.data = b""
        for kind in types:
            self.add(1, dict(enumerate(kind.split("/"), 1)))
        if period:
            self.add(11, dict(enumerate(period[1].split("/"), 1))).add(12, period[0])

    def encode(self, number, value):
        if isinstance(value, list):
            return b"".join(self.encode(number, item) for item in value)
        if isinstance(value, str):
            self.strings += [value] * (value not in self.strings)
            value = self.strings.index(value)
        if isinstance(value, dict):
            value = b"".join(self.encode(*field) for field in value.items())
        if isinstance(value, bytes):
            return varint(number << 3 | 2) + varint(len(value)) + value
        return varint(number << 3) + varint(value)

    def add(self, number, value):
        self.data += self.encode(number, value)
        return self

    def location(self, name):
        if name not in self.locations:
            id = self.locations[name] = len(self.locations) + 1
            self.add(5, {1: id, 2: name}).add(4, {1: id, 4: {1: id}})
        return self.locations[name]

    def sample(self, stack, *values, labels=()):
        locations = [self.location(name) for name in reversed(stack.split(";"))]
        return self.add(2, {1: locations, 2: list(values), 3: list(labels)})

    def write(self, path):
        strings = self.encode(6, [text.encode() for text in self.strings])
        path.write_bytes(gzip.compress(self.data + strings))
        return path.name


def merged(sampler, tmp_path, *args):
    sampler("merge", *args, "-o", "merged.collapsed.gz")
    return Profile.read(tmp_path / "merged.collapsed.gz")


@pytest.fixture(scope="module")
def go_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("go")
    go("run", GO_PROGRAM, cwd=folder)
    return folder


@needs_go
def test_every_sample_type_that_go_writes(sampler, go_files, tmp_path):
    """One test, so that one worker compiles the program."""
    for name, kind, event, unit in [
        ("cpu", "cpu", "cpu", "ns"),
        ("cpu", "samples", "samples", ""),
        ("heap", "alloc_space", "alloc", "B"),
        ("heap", "alloc_space", "alloc_space", "B"),
        ("heap", "alloc_objects", "alloc_objects", ""),
        ("heap", "inuse_space", "live", "B"),
        ("heap", "inuse_objects", "inuse_objects", ""),
        ("block", "delay", "lock", "ns"),
        ("block", "contentions", "contentions", ""),
        ("goroutine", "goroutine", "goroutine", ""),
    ]:
        path = go_files / f"{name}.pb.gz"
        sampler("merge", path, "--event", event, "-o", "ours.pb.gz")
        totals = []
        for file in path, "ours.pb.gz":
            options = ["-top", f"-sample_index={kind}", f"-unit={unit or 'minimum'}"]
            report = go("tool", "pprof", *options, file, cwd=tmp_path).decode()
            totals.append(int(re.search(rf"of (\d+){unit} total", report)[1]))
        assert totals == [merged(sampler, tmp_path, path, "-e", event).total] * 2, event

    heap = go_files / "heap.pb.gz"
    stack = "[bytes=4096];runtime.main;main.main;main.allocate"
    assert f"{stack} {100 * 4096}\n" in sampler("merge", heap, "-e", "alloc").stdout
    assert f"{stack} {25 * 4096}\n" in sampler("merge", heap).stdout
    refusal = sampler("top", heap, "-e", "cpu", status=1).stderr
    assert "alloc_objects, alloc, inuse_objects, live" in refusal

    for name in "heap", "block", "goroutine":
        legacy = go_files / f"{name}.txt"
        assert re.search("legacy .*go tool pprof -proto", sampler("top", legacy, status=1).stderr)
        converted = go("tool", "pprof", "-proto", legacy, cwd=tmp_path)
        assert sampler("merge", "-", input=converted, text=False).stdout


def test_the_event_is_found_beside_an_empty_default(sampler, tmp_path):
    file = Pprof("cpu/nanoseconds", "exceptions/count").sample("a;b", 7, 0).write(tmp_path / "p")
    assert sampler("merge", file, "--event", "cpu").stdout == "a;b 7\n"
    assert "cpu, exceptions" in sampler("top", file, "-e", "cpuu", status=1).stderr


def test_an_unknown_event_does_not_match_plain_stacks(sampler):
    assert "cpuu" in sampler("top", "-", "-e", "cpuu", input="a 1\n", status=None).stderr


@pytest.mark.parametrize(
    "kind, total, unit",
    [
        ("wall/microseconds", 3000, "nanoseconds"),
        ("cpu/milliseconds", 3_000_000, "nanoseconds"),
        ("alloc_space/kilobytes", 3072, "bytes"),
    ],
)
def test_units_are_converted(sampler, tmp_path, kind, total, unit):
    file = Pprof(kind, period=(2, kind)).sample("a", 3).write(tmp_path / "p")
    profile = merged(sampler, tmp_path, file)
    assert (profile.total, profile.metadata["unit"]) == (total, unit)
    assert int(profile.metadata["interval"]) == total // 3 * 2


def test_samples_with_a_period_are_time(sampler, tmp_path):
    file = Pprof("samples/count", period=(5, "cpu/milliseconds")).sample("a", 3)
    window = write_window(tmp_path, "a 1\n")
    assert sampler("merge", file.write(tmp_path / "p"), window).stdout == "a 25000000\n"


@pytest.mark.parametrize("command", ["top", "merge", "diff"])
@pytest.mark.parametrize(
    "first, second, options",
    [
        ("wall/microseconds", "samples/count", []),
        ("samples/count", "wall/microseconds", ["--event", "wall"]),
        ("cpu/cycles", "cpu/nanoseconds", []),
    ],
)
def test_unlike_units_are_never_summed(sampler, tmp_path, command, first, second, options):
    files = [
        Pprof(kind).sample("a", 3).write(tmp_path / name)
        for name, kind in [("p", first), ("q", second)]
    ]
    result = sampler(command, *files, *options, status=1)
    assert re.fullmatch("sampler: .*cannot be added to or compared with.*\n", result.stderr)
    assert "nanoseconds" in result.stderr and result.stdout == ""


def test_plain_stacks_do_not_hide_unlike_units(sampler, tmp_path):
    samples = Pprof("samples/count").sample("a", 3).write(tmp_path / "p")
    time = Pprof("wall/microseconds").sample("a", 3).write(tmp_path / "q")
    result = sampler("top", samples, "-", time, "-e", "wall", input="a 1\n", status=1)
    assert "cannot be added" in result.stderr


STACKS = [
    "main;work;malloc;sbrk",
    "malloc;main;tc_new;inner;malloc",
    "main;tc_keep;leaf",
    "main;operator new[](unsigned long);x",
    "main;(anonymous namespace)::hook12(int);x",
    "main;mallocator",
]
DROP = r"^malloc$|tc_.*?|operator new(?:\[\])?|\(anonymous namespace\)::hook\d+"


def with_patterns(path, drop, keep=""):
    profile = Pprof("alloc_space/bytes").add(7, drop).add(8, keep)
    for index, stack in enumerate(STACKS):
        profile.sample(stack, 1 << index)
    return profile.write(path)


def test_frames_are_dropped(sampler, tmp_path):
    result = sampler("merge", with_patterns(tmp_path / "p", DROP, "tc_k[a-z]+"))
    assert result.stdout == (
        "main 24\nmain;mallocator 32\nmain;tc_keep;leaf 4\nmain;work 1\nmalloc;main 2\n"
    )


@needs_go
def test_frames_are_dropped_as_pprof_does(sampler, tmp_path):
    file = with_patterns(tmp_path / "p", DROP, "tc_k[a-z]+")
    report = go("tool", "pprof", "-traces", "-symbolize=none", file, cwd=tmp_path).decode()
    expected = collections.Counter()
    for count, frames in re.findall(r"^ +(\d+)B +((?:.+\n)+?)-----", report, re.M):
        expected[";".join(reversed(frames.split()))] += int(count)
    assert sampler("merge", file).stdout == "".join(
        sorted(f"{stack} {count}\n" for stack, count in expected.items())
    )


@pytest.mark.parametrize(
    "pattern",
    [r"(a)\1", "a{999}", "()*" * 30, "(^|$)" * 30, "(" * 3000, "a" + "+" * 99, "[a"],
    ids=lambda text: text[:6],
)
def test_a_pattern_that_is_not_applied_is_told(sampler, tmp_path, pattern):
    file = with_patterns(tmp_path / "p", "malloc|" + pattern)
    assert "malloc;sbrk 1\n" in sampler("merge", file).stdout
    result = sampler("top", file)
    assert "drop frames" in result.stdout + result.stderr


def test_numeric_labels(sampler, tmp_path):
    labels = [{1: "wait", 3: -5, 4: "ms"}, {1: "thread_id", 3: 77}, {1: "thread", 2: "main"}]
    file = Pprof("cpu/nanoseconds").sample("a", 3, labels=labels).write(tmp_path / "p")
    assert sampler("merge", file).stdout == "[main tid=77];[wait=-5 ms];a 3\n"


def test_an_address_shows_its_library(sampler, tmp_path):
    profile = Pprof("cpu/nanoseconds")
    profile.add(3, {1: 9, 2: 0x7000, 3: 0x9000, 4: 0x100, 5: "/usr/lib/libz.so.1"})
    profile.add(4, {1: 1, 2: 9, 3: 0x7A40}).add(4, {1: 2, 3: 0xBEEF})
    profile.add(5, {1: 1}).add(4, {1: 3, 2: 9, 3: 0x7001, 4: {1: 1}})
    file = profile.add(2, {1: [1, 2, 3], 2: 3}).write(tmp_path / "p")
    assert sampler("merge", file).stdout == "libz.so.1+0x101;0xbeef;libz.so.1+0xb40 3\n"


FRACTIONS = "a;b 31.23\n" + "".join(f"a;c;f{i:03} 0.4\n" for i in range(100)) + "d 8.770\n"


def test_fractions_keep_their_total(sampler, tmp_path):
    (tmp_path / "f").write_text(FRACTIONS)
    profile = merged(sampler, tmp_path, "f")
    assert profile.total == 80 and "rounded" in profile.metadata["notice.fractions"]
    assert sampler("merge", "f", "-X", "c").stdout == "a;b 31\nd 9\n"


def test_two_counts_are_before_and_after(sampler, tmp_path):
    both = "a;gone 100 0\na;main 274 415\na;new 0 50\n"
    (tmp_path / "both").write_text(both)
    (tmp_path / "before").write_text("a;gone 100\na;main 274\n")
    (tmp_path / "after").write_text("a;main 415\na;new 50\n")

    def table(*inputs, **popen):
        report = sampler("diff", *inputs, **popen).stdout
        return report[report.index("\n\n") :]

    assert table("both") == table("-", input=both) == table("before", "after")
    assert "main" in table("both")
    assert "two counts" in sampler("diff", "before", status=None).stderr
    assert "difffolded.pl" in sampler("diff", "both", "after", status=1).stderr


def test_a_name_may_end_in_a_number_on_some_lines(sampler):
    assert sampler("merge", "-", input="Thread 12 5\nmain 1\n").stdout == "Thread_12 5\nmain 1\n"

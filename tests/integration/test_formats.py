"""What the command reads, and whether other tools read what it writes."""

import gzip
import os
import re
import resource
import shutil
import struct
import subprocess
from pathlib import Path

import pytest

from harness import SAMPLER, Profile
from harness.windows import write_window

FIXTURES = Path(__file__).parent / "fixtures"
STACKS = "main;café 😀;a 3\nmain;wait here 40\n"
BYTES = STACKS.encode()
MIB = 1 << 20

SPELLINGS = {
    "gzip": gzip.compress(BYTES),
    "members": gzip.compress(BYTES[:9]) + gzip.compress(b"") + gzip.compress(BYTES[9:]),
    "padded gzip": gzip.compress(BYTES) + bytes(500),
    "crlf": BYTES.replace(b"\n", b"\r\n"),
    "cr": BYTES.replace(b"\n", b"\r"),
    "bom": STACKS.encode("utf-8-sig"),
    "joined boms": b"".join(line.encode("utf-8-sig") for line in STACKS.splitlines(True)),
    "powershell": STACKS.replace("\n", "\r\n").encode("utf-16"),
    "utf-16be": ("\ufeff" + STACKS).encode("utf-16-be"),
    "gzipped utf-16": gzip.compress(STACKS.encode("utf-16")),
    "comments": b"\n\n# made by hand 5\n \t\n" + BYTES + b"#\n\n",
    "tabs": re.sub(rb" (\d+)\n", rb"\t\1 \t\n", BYTES),
    "columns": re.sub(rb"(.*) (\d+)\n", rb"  \1    \2\n", BYTES),
    "repeats": ("main;wait here 39\n" + "main;café 😀;a 1\n" * 3 + "main;wait here 1\n").encode(),
    "no final newline": BYTES[:-1],
    "floats": BYTES.replace(b"\n", b".0\n"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_input_as_people_have_it(sampler, tmp_path, spelling):
    (tmp_path / "input").write_bytes(SPELLINGS[spelling])
    assert sampler("merge", "input").stdout == STACKS
    assert sampler("merge", "-", input=SPELLINGS[spelling], text=False).stdout == BYTES


def test_other_profilers_spellings_and_huge_lines_pass_through(sampler):
    stacks = (
        "[main tid=1];java/lang/Thread.run_[0];A$$Lambda$14/0x0000000800c01200.run_[i] 7\n"
        + "frame;" * MIB
        + "leaf 1\n"
        + "java;[unknown];std::map<int, int>::find;[libc.so.6];do_syscall_64_[k] 10101010\n"
    )
    assert sampler("merge", "-", input=stacks).stdout == stacks


@pytest.mark.parametrize(
    "content, message",
    [
        (b"a 1\r\n\r\na;b\r\n", r"bad:3: expected 'frame;frame;... COUNT'.* 'a;b'"),
        (b"a 1\na -1\n", r"bad:2: the count is negative"),
        (b"a 1.5.0\n", r"bad:1: the count is not a plain number"),
        (b"a 1,000\n", r"bad:1: the count is not a plain number"),
        (b"a 18446744073709551615.9\n", r"bad:1: the count is too large"),
        (b"a 18446744073709551616\n", r"bad:1: the count is too large"),
        (b"a 18446744073709551615\nb 1\n", r"bad:2: the counts add up"),
        (b"a\x1b[2J\n", r"bad:1: .* 'a\?\[2J'"),
        (b"a\0b 1\n", r"bad:1: this is not text"),
        (gzip.compress(BYTES)[:-3], r"bad: the gzip data is cut short"),
        (gzip.compress(BYTES)[:-8] + bytes(8), r"bad: the gzip data is damaged"),
        (gzip.compress(BYTES) + b"more 1\n", r"bad: something else follows"),
        (gzip.compress(gzip.compress(BYTES)), r"bad: it is gzipped twice"),
        (STACKS.encode("utf-16-le"), r"bad:1: .* UTF-16 without a byte order mark"),
        (STACKS.encode("utf-16-be"), r"bad:1: .* UTF-16 without a byte order mark"),
        (STACKS.encode("utf-16")[:-1], r"bad:2: the UTF-16 text ends in the middle"),
        ("a 1\n\udc00 1\n".encode("utf-16", "surrogatepass"), r"bad:2: .* half of a surrogate"),
        (b"a;main 274 415\na;b 0 3\n", r"bad: .* difffolded.pl; .*'sampler diff'"),
        (b"FLR\0\0\2", r"bad: it is a JFR recording; .*jfrconv"),
        (struct.pack("<5Q", 0, 3, 0, 10000, 0), r"bad: it is a CPU .* legacy .*pprof -proto"),
        (struct.pack(">5I", 0, 3, 0, 10000, 0), r"bad: it is a CPU .* legacy .*pprof -proto"),
        (b"--- heapz 1 ---\nformat = java\n", r"bad: it is a heap .* legacy .*pprof -proto"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_named(sampler, tmp_path, content, message):
    (tmp_path / "bad").write_bytes(content)
    result = sampler("merge", "bad", status=1)
    assert re.fullmatch(f"sampler: {message}.*\n", result.stderr)
    assert result.stdout == ""


@pytest.mark.parametrize(
    "unit, message",
    [
        (b"\0", "not text"),
        (b"a", "longer than the limit"),
        (b"\n", "gzip bombs"),
        (b"a;b 1\na;c 1\n", "gzip bombs"),
    ],
)
def test_bombs_are_refused(sampler, tmp_path, unit, message):
    """Each is 20 GiB, and ends in damage that is never reached."""
    member = gzip.compress(unit * (10 * MIB // len(unit)))
    (tmp_path / "bomb.gz").write_bytes(member * 2048 + b"damage")
    assert message in sampler("top", "bomb.gz", status=1).stderr


@pytest.mark.parametrize("command", ["top", "merge"])
def test_running_out_of_memory_is_said_once(sampler, tmp_path, command):
    (tmp_path / "deep").write_text("".join(f"{i};" + "a;b;" * 50_000 + "c 1\n" for i in range(60)))

    def limit_memory():
        resource.setrlimit(resource.RLIMIT_DATA, (32 * MIB, 32 * MIB))

    result = sampler(command, *["deep"] * 50, status=1, preexec_fn=limit_memory)
    assert (result.stdout, result.stderr.count("\n")) == ("", 1)
    assert result.stderr.endswith("out of memory\n")


def test_deep_recursion_is_no_bomb(sampler, tmp_path):
    callers = gzip.compress(b"Deep.recurse;" * 40_000)
    with open(tmp_path / "deep.gz", "wb") as file:
        for leaf in range(600):
            file.write(callers + gzip.compress(b"leaf%03d 1\n" % leaf))
    assert "600 in all" in sampler("top", "deep.gz").stdout


@pytest.mark.parametrize("name", ["version1.collapsed.gz", "version1.pb.gz"])
def test_version_1_stays_readable(sampler, tmp_path, name):
    sampler("merge", FIXTURES / name, "-o", "copy.collapsed.gz")
    original = Profile.read(FIXTURES / "version1.collapsed.gz")
    copy = Profile.read(tmp_path / "copy.collapsed.gz")
    assert copy.stacks == original.stacks and copy.total == 100
    assert copy.metadata == {**original.metadata, "duration": "60000000000", "merged": "1"}


def test_a_later_version_is_refused(sampler, tmp_path):
    path = write_window(tmp_path, STACKS, version=2)
    assert "format version 2; upgrade" in sampler("top", path, status=1).stderr


def test_output_replaces_a_file_only_when_whole(sampler, tmp_path):
    output = tmp_path / "out.txt"
    output.write_text("old 1\n")
    output.chmod(0o600)
    limited = f"trap '' XFSZ; ulimit -f 1; exec '{SAMPLER}' merge - -o out.txt"
    result = subprocess.run(
        ["sh", "-c", limited], input=b"a" * 5000 + b" 1", cwd=tmp_path, capture_output=True
    )
    assert result.returncode == 1 and b"cannot write out.txt: File too large" in result.stderr
    assert os.listdir(tmp_path) == ["out.txt"] and output.read_text() == "old 1\n"

    (tmp_path / "link.txt").symlink_to(output)
    sampler("merge", "out.txt", "-", "-o", "link.txt", input="new 2")
    assert output.read_text() == "new 2\nold 1\n" and output.stat().st_mode & 0o777 == 0o600


def test_a_damaged_input_is_not_overwritten(sampler, tmp_path):
    (tmp_path / "sum.txt").write_text("precious 1\noops\n")
    sampler("merge", "sum.txt", "-", "-o", "sum.txt", input="new 2", status=1)
    assert (tmp_path / "sum.txt").read_text() == "precious 1\noops\n"


@pytest.fixture
def pprof(tmp_path):
    if not shutil.which("go"):
        pytest.skip("needs go")

    def run(*args):
        command = ["go", "tool", "pprof", *args]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
        assert result.stderr == "" or "-output" in args
        return result.stdout

    return run


@pytest.mark.parametrize(
    "event, columns, values",
    [
        ("cpu", "samples/count cpu/nanoseconds", "3 +30000000"),
        ("wall", "samples/count wall/nanoseconds", "3 +30000000"),
        ("alloc", "alloc_space/bytes", "3"),
        ("live", "inuse_space/bytes", "3"),
        ("lock", "delay/nanoseconds", "3"),
    ],
)
def test_go_reads_our_pprof(sampler, pprof, tmp_path, event, columns, values):
    stack = "[main tid=7];[endpoint=/cart];a/Main.main:5;a/Cart$Item.<init>:12_[i] 3\n"
    window = write_window(tmp_path, stack, event=event, **{"tag.env": "prod"})
    sampler("merge", window, "-o", "out.pb.gz")
    raw = pprof("-raw", "out.pb.gz")
    assert re.search(f"Samples:\n{columns}\n +{values}: 1 2", raw)
    assert "endpoint:[/cart] env:[prod] thread:[main] thread_id:[7]" in raw
    assert "a/Cart$Item.<init> a/Cart.java:12" in raw and "Duration: 1m0s" in raw


def test_we_read_what_go_writes(sampler, pprof, tmp_path):
    pprof("-proto", "-output", "go.pb.gz", FIXTURES / "version1.pb.gz")
    original = Profile.read(FIXTURES / "version1.collapsed.gz")
    assert Profile.parse(sampler("merge", "go.pb.gz").stdout).stacks == original.stacks


def test_the_agent_writes_pprof_with_source_files(java, pprof, tmp_path):
    java.run("Split", 0.5, agent="file=split.pb.gz,lines")
    assert re.search(r"Split\.main Split\.java:[1-9]", pprof("-raw", "split.pb.gz"))

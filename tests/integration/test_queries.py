"""Asking by time, thread, state, wait and request, on logs whose content is known."""

import json
import pty
import random
import re
import resource
import subprocess
from datetime import timedelta

import pytest

from harness import SAMPLER, Profile
from harness.logs import JOINED, Log, micros, micros_at, thread_id
from harness.windows import NOON, write_window

MAIN = "java/lang/Thread.run:840"
CART = f"{MAIN};shop/Cart.show:10;shop/Cart.price:20"
PAY = f"{MAIN};shop/web/Pay.run:30"
SLEEP = "java/lang/Thread.sleep;JVM_Sleep;futex_wait"
IDLE = f"{MAIN};java/util/concurrent/Pool.take;futex_wait"
MIB = 1 << 20


@pytest.fixture(autouse=True)
def utc(monkeypatch):
    monkeypatch.setenv("TZ", "UTC")


def at(seconds):
    return f"@{micros_at(seconds) / 1e6:.6f}"


def between(start, end):
    return ["--from", at(start), "--to", at(end)]


@pytest.fixture
def top(sampler):
    """The column `of`, by name, where it is not 0."""

    def run(*words, of="self", **popen):
        rows = json.loads(sampler("top", *words, "--json", **popen).stdout)["rows"]
        return {row["name"]: row[of] for row in rows if row[of]}

    return run


@pytest.fixture
def samples(sampler):
    def run(*words, **popen):
        text = sampler("samples", *words, "--json", **popen).stdout
        return [json.loads(line) for line in text.splitlines()]

    return run


@pytest.fixture
def shop(tmp_path):
    """Three minutes, in which each wait and request that starts just before 60 s ends after it."""
    for minute in range(3):
        log = Log(minute * 60, **{"tag.env": "prod"})
        for second in range(minute * 60, minute * 60 + 60, 10):
            log.row("cpu", second + 1, CART, thread="http-1", labels="[path=/cart]")
            log.row("cpu", second + 2, f"{PAY};inflate", 2, thread="http-22", labels="[path=/pay]")
            log.wait("wall", second, second + 0.01, f"{PAY};{SLEEP}", state="sleeping")
        log.wait("wall", 59.9, 60.2, f"{CART};{SLEEP}", state="sleeping", thread="http-1")
        log.wait("wall", 0, 170, IDLE, state="parked", thread="idle")
        log.wait("lock", 30, 30.5, f"{PAY};shop/Till", state="blocked", peer="http-1")
        log.wait("holder", 30, 30.5, CART, thread="http-1", peer="main")
        log.wait("pause", 70, 70.4, "G1CollectFull", thread="")
        log.wait("pause", 75, 75.002, "G1CollectForAllocation", thread="")
        log.request(0xA0, "GET /slow", 59.5, 125).request(0xB0, "GET /quick", 5, 5.1)
        for time, trace in [(5.05, 0xB0), (59.6, 0xA0), (90.5, 0xA0), (179, 0xC0)]:
            if log.start <= time < log.end:
                log.row("cpu", time, f"{MAIN};shop/Db.query:40", thread="db", trace=trace)
        log.write(tmp_path / "shop")
    return tmp_path / "shop"


@pytest.fixture(params=["folder", "reversed", "renamed", "pipe", "merged", "twice"])
def any_way(request, shop, sampler):
    """Operands and standard input that all stand for the same windows."""
    files = sorted(shop.iterdir())
    if request.param == "renamed":
        files[1] = files[1].rename(shop / "middle.samples")
    if request.param == "merged":
        sampler("merge", shop, "-o", "all.samples")
    operands = {"reversed": files[::-1], "pipe": ["-"], "merged": ["all.samples"]}
    operands["twice"] = [shop, *files]
    stdin = b"".join(file.read_bytes() for file in files) if request.param == "pipe" else b""
    return operands.get(request.param, [shop]), {"input": stdin, "text": False}


@pytest.mark.parametrize(
    "options, expected",
    [
        (["--from", "12:00:01", "--to", "12:00:02"], {"shop/Cart.price": 1}),
        (["--from", "12:00:01.001", "--to", "12:00:02.001"], {"inflate": 2}),
        (["--from", "12:00:05.05", "--to", "12:00:05.05"], {"shop/Db.query": 1}),
        (between(59.6, 61.000001), {"shop/Db.query": 1, "shop/Cart.price": 1}),
        (["--thread", "http-?"], {"shop/Cart.price": 18}),
        (["--thread", thread_id("db"), "--thread", "*22"], {"shop/Db.query": 4, "inflate": 36}),
        (["--label", "thread=http*"], {"shop/Cart.price": 18, "inflate": 36}),
        (["--label", "thread=http*", "--label", "path=/pay"], {"inflate": 36}),
        (["--require", "shop/*", "--require", "*.price"], {"shop/Cart.price": 18}),
        (["--require", "*.price", "--require", "inflate"], {}),
        (["-I", "*.price:20", "-I", "*.query:41"], {"shop/Cart.price": 18}),
        (["-I", "inflate", "--no-native"], {"shop/web/Pay.run": 36}),
        (["--trace", "000000000000000000000000000000a0"], {"shop/Db.query": 2}),
        (["--span", "GET /q*"], {"shop/Db.query": 1}),
        (["--slower-than", "65s", "--to", at(60)], {"shop/Db.query": 1}),
        (["--slower-than", "66s"], {}),
        (["-e", "wall", "--state", "sleeping"], {"futex_wait": 18 + 30}),
        (["--state", "parked", "--state", "blocked"], {"futex_wait": 17000}),
        (["-e", "pause"], {"G1CollectFull": 400_000_000, "G1CollectForAllocation": 2_000_000}),
        (["-e", "pause", *between(70.3, 71)], {"G1CollectFull": 100_000_000}),
        (["-e", "lock", "--holders"], {"shop/Cart.price": 500_000_000}),
    ],
)
def test_what_options_select(top, shop, options, expected):
    assert top(shop, *options) == expected


def test_a_wait_or_a_request_is_judged_whole_though_it_spans_windows(top, any_way):
    inputs, popen = any_way
    waits = [*inputs, "--by", "thread", "--longer-than"]
    assert top(*waits, "300ms", **popen) == {"http-1": 30, "idle": 17000}
    assert top(*waits, "300ms", "--to", at(60), **popen) == {"http-1": 10, "idle": 6000}
    assert top(*waits, "301ms", **popen) == top(*waits, "170s", **popen) == {"idle": 17000}
    assert top(*waits, "171s", **popen) == {}
    assert top(*inputs, "--by", "span", "--thread", "db", **popen) == {
        "GET /slow": 2,
        "GET /quick": 1,
        "[unfinished span]": 1,
    }


def test_samples_lists_each_wait_once_with_its_whole_length(samples, any_way):
    inputs, popen = any_way
    listed = samples(*inputs, "--longer-than", "300ms", **popen)
    assert [(row["event"], row["time_us"], row["duration_us"], row["value"]) for row in listed] == [
        ("wall", micros_at(0), micros(170), 17000),
        ("lock", micros_at(30), micros(0.5), 500_000_000),
        ("wall", micros_at(59.9), micros(0.3), 30),
        ("pause", micros_at(70), micros(0.4), 400_000_000),
    ]
    assert listed[1]["holder"] == "http-1" and listed[3]["stack"] == ["G1CollectFull"]
    assert not any("continues" in row for row in listed)


def test_adjoining_ranges_add_up_exactly(sampler, shop):
    generator = random.Random(1)
    cuts = [0, *sorted(generator.uniform(59.8, 60.3) for _ in range(6)), 100.005, 180]
    pieces = "".join(
        sampler("merge", shop, "-e", "wall", *between(start, end)).stdout
        for start, end in zip(cuts, cuts[1:])
    )
    assert sampler("merge", "-", input=pieces).stdout == sampler("merge", shop, "-e", "wall").stdout


@pytest.mark.parametrize(
    "by, expected",
    [
        ("line", {"shop/Cart.price:20": 18, "inflate": 36, "shop/Db.query:40": 4}),
        ("class", {"shop/Cart": 18, "[native]": 36, "shop/Db": 4}),
        ("package", {"shop": 22, "[native]": 36}),
        ("app", {"shop/Cart.price": 18, "shop/web/Pay.run": 36, "shop/Db.query": 4}),
        ("thread", {"http-1": 18, "http-22": 36, "db": 4}),
        ("pool", {"http-*": 54, "db": 4}),
        ("label:path", {"/cart": 18, "/pay": 36, "[no path]": 4}),
        ("label:env", {"prod": 58}),
    ],
)
def test_groups(sampler, top, shop, by, expected):
    assert top(shop, "--by", by) == expected
    sampler("merge", shop, "--threads", "--lines", "-o", "sums.collapsed.gz")
    assert top("sums.collapsed.gz", "--by", by) == expected
    text = sampler("top", shop, "--by", by).stdout
    assert all(f"  {name}\n" in text for name in expected)


def test_top_gives_the_same_for_samples_as_for_their_sums(sampler, top, shop):
    for options in ["-e", "cpu", "--threads"], ["-e", "wall"], ["-e", "wall", "--no-native"]:
        sampler("merge", shop, *options, "-o", "sums.collapsed.gz")
        for column in "self", "total":
            assert top(shop, *options, of=column) == top("sums.collapsed.gz", of=column)
    assert top(shop, "--by", "state") == {"parked": 17000, "sleeping": 48}


def test_spelling(sampler, shop):
    text = sampler("merge", shop, "--threads", "--lines", "--no-native", *between(2, 3)).stdout
    assert text == f"[http-22 tid={thread_id('http-22')}];[path=/pay];{PAY} 2\n"


def test_callers_and_callees(sampler, top):
    stacks = (
        "M.main;M.a;M.f;M.f;M.g 1\nM.main;M.b;M.f 2\nM.main;M.a;M.f;M.g;M.f;M.h;x 4\nM.f 8\ny 16"
    )
    callers, callees = (["-", option, "M.f"] for option in ["--callers", "--callees"])
    assert top(*callers, of="total", input=stacks) == {
        "[no caller]": 8,
        "M.a": 5,
        "M.g": 4,
        "M.b": 2,
    }
    assert top(*callers, input=stacks) == {"[no caller]": 8, "M.b": 2}
    assert top(*callees, of="total", input=stacks) == {"M.g": 5, "M.h": 4}
    assert "Matched: 15 (48.4%), of which 10 " in sampler("top", *callees, input=stacks).stdout
    assert "no frame matches" in sampler("top", "-", "--callers", "f", input=stacks).stderr


def test_wall_time_names_the_method_that_waited(sampler, top, shop):
    piped = sampler("top", shop, "-e", "wall")
    assert piped.stdout.split("METHOD\n")[1].splitlines()[0].endswith(" futex_wait")
    assert "mostly in shop/Cart.price" in piped.stderr
    terminal, its_other_end = pty.openpty()
    with open(terminal, "rb", buffering=0) as screen, open(its_other_end, "wb") as stdout:
        subprocess.run([SAMPLER, "top", shop, "-e", "wall"], stdout=stdout, check=True)
        text = b""
        while b"--by method" not in text:
            text += screen.read(4096)
    assert text.decode().split("METHOD\r\n")[1].splitlines()[0].endswith(" shop/Cart.price")
    assert top(shop, "-e", "wall", "--app", "shop/web/*") == {
        "shop/web/Pay.run": 18,
        "[no application frame]": 17030,
    }


def test_samples_of_several_processes_come_in_order(sampler, samples, tmp_path):
    generator, times = random.Random(2), []
    for instance, offset in enumerate([0, 7, 31, 200], 1):
        for start in range(offset, offset + 240, 60):
            log = Log(start, instance=instance)
            for _ in range(20):
                times.append(start + generator.randrange(60_000) / 1000)
                log.row("cpu", times[-1], CART, trace=1).row("live", 0, "byte[]", 1024)
            log.write(tmp_path / f"host{instance % 2}")
    expected = sorted(map(micros_at, times))
    for host in "host0", "host1":
        sampler("merge", host, "-o", f"{host}.samples")
    for inputs in (
        ["host0", "host1"],
        ["host1.samples", "host0.samples"],
        ["host0", "host1.samples"],
    ):
        assert [row["time_us"] for row in samples(*inputs)] == expected
    first = samples("host0", "host1", "-n", 3, "--total")
    assert [(row["time_us"], row["value"]) for row in first] == [(t, 10**7) for t in expected[:3]]
    assert first[0]["stack"] == ["java/lang/Thread.run", "shop/Cart.show", "shop/Cart.price"]
    assert (first[0]["trace_id"], first[0]["span_id"]) == (f"{1:032x}", f"{2:016x}")


def test_a_wait_of_hours_is_listed_in_pieces_that_add_up(samples, tmp_path):
    for start in range(0, 9000, 1000):
        Log(start, 1000).wait("wall", 0, 8500, IDLE, state="parked").write(tmp_path / "w")
    listed = samples("w")
    assert len(listed) > 1 and listed[0]["continues"] and listed[-1]["resumed"]
    assert sum(row["duration_us"] for row in listed) == micros(8500)
    assert sum(row["value"] for row in listed) == 850_000


def test_a_burst_is_a_thread_running_without_a_break(top, tmp_path):
    log = Log()
    for tick in range(20):
        log.row("cpu", 10 + tick * 0.015, "a.Burst.run", thread="one")
        log.row("cpu", 10 + tick * 0.01, "a.Shared.run", thread=f"pool-{tick % 4}")
        log.row("cpu", 20 + tick * 0.5, "a.Steady.run", thread="one").event("pause")
    log.write(tmp_path / "w")
    assert top("w", "--bursts", "200ms") == {"a.Burst.run": 20}
    assert top("w", "--bursts", "200ms", "--to", at(10.02)) == {"a.Burst.run": 2}
    assert top("w", "--bursts", "201ms") == {}


def test_samples_for_a_person(sampler, shop):
    lines = sampler("samples", shop, "--longer-than", "300ms", *between(59, 71)).stdout.splitlines()
    assert re.fullmatch(
        r"2024-05-04 12:00:59.900 +wall +300 ms +http-1 +\[sleeping\] java/lang/Thread.sleep"
        r" < shop/Cart.price < shop/Cart.show < java/lang/Thread.run",
        lines[2],
    )
    assert re.search("pause +400 ms .* G1CollectFull$", lines[3])
    assert "\n        JVM_Sleep\n" in sampler("samples", shop, "--stacks", "-n", 2).stdout


def test_merge_cuts_and_joins_samples(sampler, samples, top, shop):
    cut = between(59.55, 60.1)
    sampler("merge", shop, *cut, "-o", "cut.samples")
    for options in ["--by", "span"], ["-e", "wall", "--threads", "--lines"]:
        assert top("cut.samples", *options) == top(shop, *cut, *options) != {}
    sampler("merge", shop, "-o", shop / "all.samples")
    sampler("merge", shop, "--thread", "idle", "-o", shop / "idle.samples")
    assert samples(shop / "all.samples") == samples(shop) == samples(shop, shop / "all.samples")
    assert sampler("top", shop).stderr.count("idle.samples, which is a merge") == 1
    sampler("merge", shop, "-e", "pause", "-o", "pauses.samples")
    assert {row["event"] for row in samples("pauses.samples")} == {"pause"}
    assert "try --event pause" in sampler("top", "pauses.samples", status=1).stderr


@pytest.fixture
def mixed(tmp_path):
    """The first window has only its sums, and the second both forms."""
    write_window(tmp_path / "mixed", "a.Old.run 1\n")
    write_window(tmp_path / "mixed", "a.New.run 2\n", NOON + timedelta(minutes=1))
    Log(60).row("cpu", 61, "a.New.run:7", 2).event("pause").write(tmp_path / "mixed")
    return tmp_path / "mixed"


def test_each_window_counts_once_in_its_fullest_form(sampler, top, mixed):
    for inputs in [mixed], sorted(mixed.iterdir()):
        result = sampler("merge", *inputs)
        assert (result.stdout, result.stderr) == ("a.New.run 2\na.Old.run 1\n", "")
    result = sampler("merge", mixed, *between(30, 60.5))
    assert result.stdout == "a.Old.run 1\n"
    assert re.search("T120000Z.* is taken whole", result.stderr)
    sampler("merge", mixed, "-o", "all.samples")
    assert top("all.samples") == top(mixed)

    damaged = next(mixed.glob("*.samples"))
    damaged.write_bytes(damaged.read_bytes()[:-3])
    result = sampler("merge", mixed, status=1)
    assert result.stdout == "a.New.run 2\na.Old.run 1\n" and damaged.name in result.stderr


@pytest.mark.parametrize(
    "words",
    [
        ["merge", "--threads"],
        ["merge", "--lines"],
        ["top", "--thread", "main"],
        ["top", "--label", "thread=main"],
        ["top", "--by", "pool"],
        ["top", "--event", "pause"],
        ["samples"],
    ],
)
def test_an_input_that_cannot_answer_is_named(sampler, mixed, words):
    result = sampler(*words, mixed, status=1)
    assert re.fullmatch(r"sampler: \S+T120000Z\S+: it has .* left out; .*dir=.*\n", result.stderr)
    assert words[:2][-1] in result.stderr and "Old" not in result.stdout and result.stdout
    assert sampler(*words, mixed, "--from", "12:01").stderr == ""


@pytest.mark.parametrize(
    "options, remedy",
    [
        (["--state", "parked"], "-e wall"),
        (["--longer-than", "1s"], "-e wall"),
        (["--span", "*"], "Sampler.span"),
        (["--holders"], "option lock"),
    ],
)
def test_what_was_not_recorded_says_how_to_record_it(sampler, mixed, options, remedy):
    window = next(mixed.glob("*.samples"))
    result = sampler("top", window, *options, status=1)
    assert all(text in result.stderr for text in [window.name, options[0], remedy])


def test_rows_that_cannot_be_judged_are_reported(sampler, shop, tmp_path):
    assert "left out 1 samples of requests" in sampler("top", shop, "--span", "*").stderr
    log = Log(**{"notice.thinned": "times are to the second"})
    log.row("wall", 0, IDLE, 50, duration=1, state="parked", flags=JOINED).write(tmp_path / "thin")
    result = sampler("top", "thin", "--longer-than", "100ms")
    assert "joined to save memory" in result.stderr and "to the second" in result.stdout


def test_top_tells_how_much_of_the_process_it_explains(sampler, tmp_path):
    log = Log(0, 4)
    for second in range(4):
        log.row("cpu", second + 0.5, CART, 40).reading(second + 1, 0.5, throttled=0.1)
    log.write(tmp_path / "w")
    text = sampler("top", "w").stdout
    assert "explain 80% of the process's CPU time, which was 2 s" in text
    assert "throttled for 400 ms" in text
    cut = json.loads(sampler("top", "w", *between(1.4, 1.6), "--json").stdout)
    assert (cut["total"], cut["unit"], cut["explained"]) == (40, "intervals", 0.8)


@pytest.fixture(params=["samples", "collapsed"])
def heaps(request, tmp_path):
    """A hundred snapshots of one process, and one of another."""
    generator = random.Random(3)
    for minute, instance in [*((minute, 1) for minute in range(100)), (0, 2)]:
        levels = {
            "a.Leak.add;byte[]": (minute + generator.randrange(10)) * MIB * (instance == 1),
            "a.Cache.put;byte[]": min(minute + 1, 20) * MIB,
            "a.Garbage.make;byte[]": generator.randrange(100) * MIB,
            "a.Clock.tick;long[]": 1000 + minute,
        }
        if request.param == "collapsed":
            text = "".join(f"{stack} {size}\n" for stack, size in levels.items())
            start = NOON + timedelta(minutes=minute)
            write_window(tmp_path / "heaps", text, start, 60.004, "live", instance)
        else:
            log = Log(minute * 60, 60.004, instance)
            for stack, size in levels.items():
                log.row("live", 0, stack, size)
            log.write(tmp_path / "heaps")
    return tmp_path / "heaps"


def test_snapshots_are_never_summed_over_time(sampler, top, heaps):
    for options, ticks in [
        ([], 1099 + 1000),
        (["--from", "12:01"], 1099),
        (["--from", "12:01", "--to", "12:10"], 1009),
        (["--from", "12:01", "--to", "12:10:30"], 1009),
        (["--from", "12:10:10", "--to", "12:10:20"], 1010),
    ]:
        assert top(heaps, "-e", "live", *options)["long[]"] == ticks
        sampler("merge", heaps, *options, "-o", "cut.samples")
        assert top("cut.samples")["long[]"] == ticks
    merged = Profile.parse(sampler("merge", *sorted(heaps.iterdir(), reverse=True)).stdout)
    assert merged.stacks["a.Clock.tick", "long[]"] == 2099


def test_a_stored_sum_of_snapshots_is_called_that(sampler, tmp_path):
    stored = write_window(tmp_path, "a;byte[] 9", event="live", merged=3)
    assert "sum of one process's snapshots" in sampler("top", stored).stderr


def test_a_leak_is_what_grows_steadily(sampler, heaps):
    (leak,) = json.loads(sampler("top", heaps, "--json").stdout)["growing"]
    assert leak["stack"] == ["a.Leak.add", "byte[]"] and 50 < leak["per_hour"] / MIB < 70
    assert re.search(r"100 snapshots:\n.*byte\[\] < a.Leak.add\n$", sampler("top", heaps).stdout)
    assert "No stack grows" in sampler("top", heaps, "-X", "*Leak*").stdout


@pytest.mark.parametrize("event", ["live", "nativelive"])
def test_a_leak_is_no_noise_though_its_window_took_few_samples(sampler, tmp_path, event):
    sides = [
        write_window(
            tmp_path / name, f"leak {leak * MIB}\ncache {cache * MIB}\n", event=event, samples=5
        )
        for name, leak, cache in [("before", 200, 100), ("after", 300, 101)]
    ]
    rows = json.loads(sampler("diff", *sides, "--json").stdout)["rows"]
    assert {row["name"]: row["self"]["noise"] for row in rows} == {"leak": False, "cache": True}


def test_diff_takes_the_same_options(sampler, shop):
    sides = ["--before-to", at(60), "--from", at(120)]
    result = json.loads(sampler("diff", shop, shop, *sides, "--by", "pool", "--json").stdout)
    assert (result["before"]["total"], result["after"]["total"]) == (20, 19)
    changes = {row["name"]: row["self"] for row in result["rows"]}
    assert changes["db"]["growth_percent"] == -5 and changes["db"]["noise"]
    assert changes["http-*"]["before"] == changes["http-*"]["after"] == 18


def test_any_name_is_valid_json(samples, top, tmp_path):
    name = 'a"b\\c é\U0001f600'
    Log().row("cpu", 1, name, thread=name).write(tmp_path / "w")
    assert top("w") == top("w", "--by", "thread") == {name: 1}
    assert [(row["thread"], row["stack"]) for row in samples("w")] == [(name, [name])]


def test_running_out_of_memory_is_said_once(sampler, tmp_path):
    for minute in range(40):
        stacks = "".join(f"a{minute};b{n};c;d;e;f;g;h;i;j;k;l 1\n" for n in range(5000))
        write_window(tmp_path, stacks, NOON + timedelta(minutes=minute))

    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (16 * MIB, 16 * MIB))

    result = sampler("merge", ".", status=1, preexec_fn=limit)
    assert re.fullmatch("sampler: .*out of memory\n", result.stderr)
    sampler("top", ".", preexec_fn=limit)


@pytest.mark.parametrize(
    "options, message",
    [
        (["--state", "asleep"], "expected running"),
        (["--trace", "xyz"], "hex digits"),
        (["--longer-than", "5"], "--longer-than '5'"),
        (["--from", "@1935669720."], "not a valid time"),
        (["--by", "label:"], "label:KEY"),
        (["--holders", "-e", "cpu"], "--event lock"),
        (["--callers", "a", "--callees", "b"], "only one"),
        (["--callers", "a", "--by", "pool"], "--include"),
    ],
)
def test_usage_errors(sampler, options, message):
    assert message in sampler("top", "x", *options, status=2).stderr


def test_every_state_that_is_offered_is_taken(sampler, shop):
    refusal = sampler("top", shop, "--state", "asleep", status=2).stderr
    states = re.split(", | or ", re.search("expected (.*)", refusal)[1])
    assert "waiting_for_cpu" in states
    sampler("top", shop, *(f"--state={state}" for state in states))

"""`spans` and `why`, on windows whose content is known exactly."""

import json
import random

import pytest

from harness.logs import INTERVAL, Log, micros_at
from harness.marks import one_jvm
from harness.paths import BUILD

JAR = BUILD / "sampler.jar"
NAME = "GET /cart"
CART = "java/lang/Thread.run;org/apache/catalina/Valve.invoke;shop/Cart.show"
PARK = "java/util/concurrent/locks/LockSupport.park;jdk/internal/misc/Unsafe.park"
SLEEP = f"{CART};shop/Fraud.check;java/lang/Thread.sleep"
JOIN = f"{CART};java/util/concurrent/FutureTask.get;{PARK}"
SLOW = 0.2


def ordinary_requests(log, count=2000, name=NAME, first_trace=1):
    """Each takes about 2 ms, so that one in five has a sample, and the others are only counted."""
    chance = random.Random(first_trace)
    for number in range(count):
        start, length = log.start + number * 0.01, chance.uniform(0.0015, 0.0025)
        if chance.random() < length / INTERVAL:
            trace, stack = first_trace + number, f"{CART};shop/Cart.render"
            log.row("wall", start + 0.001, stack, state="running", trace=trace)
            log.row("cpu", start + 0.001, stack, trace=trace)
            log.request(trace, name, start, start + length)
        log.count(name, length)
    return log


def service(fault, slow=10, length=SLOW):
    """`fault(log, start, trace)` adds the rows of one slow request in 200."""
    log = ordinary_requests(Log())
    for number in range(slow):
        start, trace = 30 + number, 9000 + number
        fault(log, start, trace)
        log.request(trace, NAME, start, start + length).count(NAME, length)
    return log


def waits_in(stack, state, length=SLOW):
    return lambda log, at, trace: log.wait("wall", at, at + length, stack, state=state, trace=trace)


@pytest.fixture
def why(sampler, tmp_path):
    def run(*logs, options=()):
        for log in logs:
            log.write(tmp_path / "in")
        answer = json.loads(sampler("why", "in", "--json", *options).stdout)
        return {**answer, "text": sampler("why", "in", *options).stdout}

    return run


def only_cause(answer, each=SLOW, **expected):
    (cause,) = answer["causes"]
    assert expected.items() <= cause.items()
    assert cause["each_us"] == pytest.approx(each * 1e6, rel=0.1)
    return cause


def test_spans_counts_requests_with_and_without_samples(sampler, tmp_path):
    log = service(waits_in(SLEEP, "sleeping"), slow=30)
    log.row("alloc", 30.1, f"{CART};byte[]", 2030 * 512, trace=9000)
    log.request(9999, 'a "b"', 1, 2).count('a "b"', 1).write(tmp_path / "in")

    def rows(*options):
        return json.loads(sampler("spans", "in", "--json", *options).stdout)["rows"]

    cart, other = rows()
    assert (cart["name"], cart["count"], other["name"], other["count"]) == (NAME, 2030, 'a "b"', 1)
    assert cart["median_us"] == pytest.approx(2000, rel=0.05)
    assert cart["p99_us"] == cart["max_us"] == 200_000
    assert cart["cpu_us"] == pytest.approx(2000, rel=0.15) and cart["alloc_bytes"] == 512
    assert 9000 <= int(cart["slowest"][0]["trace_id"], 16) < 9030
    assert [row["count"] for row in rows("--slower-than", "100ms")] == [30, 1]
    assert [row["count"] for row in rows("--trace", f"{9001:x}")] == [1]
    assert [row["name"] for row in rows("--span", "a*")] == ['a "b"']
    (early,) = rows("--span", NAME, "--to", f"@{micros_at(10) / 1e6}")
    assert early["count"] == pytest.approx(1000, rel=0.2) and early["max_us"] < 3000
    assert "2,030" in sampler("spans", "in").stdout


def test_a_fault_that_fills_half_of_the_slowest_is_told_by_what_it_costs_each(why):
    answer = why(service(waits_in(SLEEP, "sleeping")))
    cause = only_cause(answer, activity="sleep", method="shop/Fraud.check", requests=10)
    assert cause["stack"] == [*SLEEP.split(";"), "[sleeping]"] and cause["samples"] == 200
    slow = answer["spans"][0]["slow"]["count"]
    assert 10 <= slow <= 40 and cause["extra_us"] == pytest.approx(2e6 / slow, rel=0.01)
    assert "sleeping in shop/Fraud.check (java/lang/Thread.sleep)" in answer["text"]
    assert cause["traces"][0] in answer["text"]


def test_nothing_is_claimed_of_ordinary_requests(why):
    answer = why(ordinary_requests(Log()))
    assert answer["causes"] == [] and "Too few samples" in answer["text"]


def test_short_waits_for_a_processor_are_ordinary_unless_asked_about(why):
    log = service(waits_in(CART, "waiting_for_cpu", 0.01), slow=20, length=0.012)
    answer = why(log)
    assert answer["causes"] == [] and answer["ordinary"][0]["activity"] == "processor"
    assert "No cause stands out" in answer["text"]
    only_cause(why(options=["--slower-than", "10ms"]), each=0.01, activity="processor")


def test_a_long_wait_for_a_processor_is_a_cause(why):
    only_cause(why(service(waits_in(CART, "waiting_for_cpu"))), activity="processor")


def test_heavy_code_is_one_cause_with_its_callees_and_its_wait_for_a_processor(why):
    def parse(log, start, trace):
        for tick in range(20):
            stack = f"{CART};shop/Json.parse;shop/Json.part{tick % 5}"
            state = "running" if tick < 10 else "waiting_for_cpu"
            log.row("wall", start + tick * INTERVAL + 0.004, stack, state=state, trace=trace)
            log.row("cpu", start + tick * INTERVAL, stack, trace=trace)

    cause = only_cause(why(service(parse)), activity="running", method="shop/Json.parse")
    assert cause["queued_us"] == pytest.approx(cause["extra_us"] / 2, rel=0.05)


def test_a_lock_counts_once_and_names_what_its_holder_did(why):
    def queue(log, start, trace):
        stack, end = f"{CART};shop/Stock.find", start + SLOW
        log.wait("wall", start, end, stack, state="blocked", trace=trace)
        log.wait("lock", start, end, f"{stack};shop/Stock", peer="job-1", trace=trace)
        holding = "java/lang/Thread.run;shop/Stock.rebuild"
        log.wait("holder", start, end, holding, thread="job-1", peer="main", state="running")

    answer = why(service(queue))
    only_cause(answer, activity="lock", method="shop/Stock.find")
    assert "held by job-*, which was running in shop/Stock.rebuild" in answer["text"]


def test_a_pool_reads_as_a_pool(why):
    pool = "com/zaxxer/hikari/pool/HikariPool.getConnection"
    stack = f"{CART};org/springframework/Jdbc.query;{pool};com/zaxxer/hikari/Bag.borrow;{PARK}"
    answer = why(service(waits_in(stack, "parked")))
    only_cause(answer, activity="pool", method="shop/Cart.show", subject=pool)


@pytest.mark.parametrize("state", ["paused", "parked", "sleeping"])
def test_a_pause_is_blamed_unless_the_thread_slept_through_it(why, state):
    def collect(log, start, trace):
        waits_in(SLEEP if state == "sleeping" else CART, state)(log, start, trace)
        log.wait("pause", start, start + SLOW, "Full GC (G1CollectFull)", thread="")

    blamed = (
        {"activity": "sleep"} if state == "sleeping" else {"subject": "Full GC (G1CollectFull)"}
    )
    only_cause(why(service(collect)), **blamed)


def test_a_pause_is_blamed_for_a_request_that_was_on_no_thread(why):
    def collect(log, start, _):
        log.wait("pause", start, start + SLOW, "G1CollectForAllocation", thread="")

    only_cause(why(service(collect)), subject="G1CollectForAllocation")


def fan_out(log, start, trace):
    waits_in(JOIN, "parked")(log, start, trace)
    for thread, end in ("pool-1", start + SLOW), ("pool-2", start + SLOW):
        stack = "java/lang/Thread.run;shop/Tax.ask;java/net/Socket.read"
        log.wait("wall", start, end, stack, state="in_system_call", thread=thread, trace=trace)
    log.wait("wall", start + 0.3, start + 0.9, SLEEP, state="sleeping", thread="late", trace=trace)


def test_waiting_for_own_threads_hides_nothing_and_later_work_is_left_out(why):
    only_cause(why(service(fan_out)), activity="io", method="shop/Tax.ask")


def test_a_trace_is_told_in_order_across_threads_and_windows(why, sampler):
    logs = [ordinary_requests(Log()), Log(60)]
    for log in logs:
        log.wait("wall", 59.9, 60.1, SLEEP, state="sleeping", trace=0xABC0)
        fan_out(log, 60.1, 0xABC0)
        log.request(0xABC0, NAME, 59.9, 60.3)
    logs[1].count(NAME, 0.4)
    answer = why(*logs, options=["--trace", "abc0"])
    story = [
        (scene["thread"], scene["activity"], scene["duration_us"]) for scene in answer["story"]
    ]
    assert story[0] == ("main", "sleep", 200_000)
    others = [("main", "join"), ("pool-1", "io"), ("pool-2", "io")]
    assert sorted(story[1:]) == [(*scene, 200_000) for scene in others]
    assert {cause["activity"]: cause["extra_us"] for cause in answer["causes"]} == {
        "sleep": 200_000,
        "io": 200_000,
    }
    assert "no sample of trace" in sampler("why", "in", "--trace", "fffff", status=1).stderr


def test_time_on_no_thread_is_said_to_be_unexplained(why):
    answer = why(service(lambda *_: None, slow=20))
    assert answer["causes"] == [] and answer["spans"][0]["verdict"] == "unseen"
    assert "unexplained: on no thread" in answer["text"]


def test_a_cut_copy_keeps_its_own_requests_and_no_others(sampler, tmp_path):
    log = service(waits_in(SLEEP, "sleeping")).count("other", 1)
    log.write(tmp_path / "in")
    cut = ["--from", f"@{micros_at(25) / 1e6}", "--span", NAME]
    sampler("merge", "in", *cut, "-o", "cut.samples")
    (row,) = json.loads(sampler("spans", "cut.samples", "--json").stdout)["rows"]
    assert 10 <= row["count"] <= 20 and row["median_us"] == 200_000


def test_the_name_with_a_cause_comes_first(why):
    log = ordinary_requests(service(waits_in(SLEEP, "sleeping")), name="A", first_trace=20_000)
    assert [span["name"] for span in why(log)["spans"]] == [NAME, "A"]
    assert why(options=["--span", "A"])["causes"] == []


def test_it_says_how_to_get_what_is_missing(sampler, tmp_path):
    log = Log().row("cpu", 1, CART)
    log.write(tmp_path / "in")
    for command in "why", "spans":
        assert "sampler-otel.jar" in sampler(command, "in", status=1).stderr
    for number in range(200):
        log.count(NAME, 0.002)
        if number < 20:
            log.row("cpu", 5 + number * INTERVAL, f"{CART};shop/Json.parse", trace=7)
    log.request(7, NAME, 4.999, 5.2).count(NAME, 0.201).write(tmp_path / "in")
    result = sampler("why", "in")
    assert "running in shop/Json.parse" in result.stdout and "option wall" in result.stderr
    assert "no request matches" in sampler("why", "in", "--span", "x", status=1).stderr
    sampler("why", "in", "--trace", "7", "--slower-than", "1s", status=2)


def test_pprof_has_the_labels_of_span_profiles(sampler, tmp_path):
    service(waits_in(SLEEP, "sleeping")).write(tmp_path / "in")
    sampler("merge", "in", "-e", "wall", "-o", "out.pb.gz")
    labels = ["--label", f"span_id={9001:016x}", "--label", f"span_name={NAME}"]
    (line,) = sampler("merge", "out.pb.gz", *labels).stdout.splitlines()
    assert line.endswith(f"{SLEEP};[sleeping] 20")
    assert "span_id" not in sampler("merge", "in", "-e", "wall").stdout


@pytest.mark.skipif(not JAR.exists(), reason="sampler.jar was not built")
def test_every_reader_agrees_on_the_requests_of_a_real_recording(java, sampler):
    program = java.command("Spanned", "platform", 20, classpath=[JAR])
    sampler("run", "-o", "run.samples", "--", *program)

    def read(*command):
        return [json.loads(line) for line in sampler(*command, "--json").stdout.splitlines()]

    def total(*inputs):
        return json.loads(sampler("top", *inputs, "--json").stdout)["total"]

    rows = [row for row in read("samples", "run.samples", "-e", "cpu") if "request" in row]
    last = max(rows, key=lambda row: row["request_us"])
    limit = last["request_us"] // 2
    for options, passes in [
        (["--span", last["request"]], lambda row: row["request"] == last["request"]),
        (["--trace", last["trace_id"]], lambda row: row["trace_id"] == last["trace_id"]),
        (["--slower-than", f"{limit}us"], lambda row: row["request_us"] >= limit),
    ]:
        expected = sum(row["value"] for row in rows if passes(row))
        assert total("run.samples", *options) == expected > 0
        listed = read("samples", "run.samples", "-e", "cpu", *options)
        assert sum(row["value"] for row in listed) == expected
        for output in "cut.samples", "cut.collapsed", "cut.pb.gz":
            sampler("merge", "run.samples", *options, "-o", output)
            assert total(output) == expected
        compared = sampler("diff", "run.samples", "run.samples", *options, "--json").stdout
        assert json.loads(compared)["after"]["total"] == expected
    named = sum(row["value"] for row in rows if row["request"] == last["request"])
    by_span = json.loads(sampler("top", "run.samples", "--by", "span", "--json").stdout)["rows"]
    assert {row["name"]: row["total"] for row in by_span}[last["request"]] == named
    sampler("run", "-o", "run.pb.gz", "--", *program)
    assert total("run.pb.gz", "--label", "span_name", "--label", "span_id") > 0


@pytest.mark.skipif(not JAR.exists(), reason="sampler.jar was not built")
@one_jvm(since=21, prefer=21)
def test_a_virtual_thread_keeps_its_span_through_a_collection(java, sampler):
    flags = ["-XX:+UseG1GC"]
    java.run("CollectsInSpan", agent="file=run.samples,wall=2ms", classpath=[JAR], flags=flags)
    held = ["--state", "paused", "--include", "*System.gc", "--by", "span", "--json"]
    answer = json.loads(sampler("top", "run.samples", *held).stdout)
    assert {row["name"]: row["total"] for row in answer["rows"]}["collect"] > answer["total"] / 3

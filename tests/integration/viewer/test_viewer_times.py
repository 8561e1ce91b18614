"""The page's views of moments, threads and requests, on a recording whose content is known."""

import pytest

from harness.examples import shop
from harness.logs import Log
from harness.paths import BUILD


SLOW_TRACE = 0xABC
HEAT_GUTTER, HEAT_CELL = 46, 3
TRACK_GUTTER, LANE = 200, 22
# Under the axis, the gauges of CPU and throttling, and the strip of pauses.
LANES_TOP = 17 + 2 * 30 + 18
STEADY = "Thread.run;Shop.serve;Shop.price"
BURST = "Thread.run;Index.rebuild;memcpy"


def fill(log):
    """Two windows of 10 s, with a burst in each second and a lock wait that spans both."""
    for second in range(int(log.start), int(log.end)):
        log.reading(second + 1, 0.5, throttled=0.25 * (second == 3))
        log.row("alloc", second + 0.5, "Thread.run;Shop.serve;byte[]", 4096, thread="http-1")
        for tick in range(10):
            time = second + tick / 10
            trace = 10 * second + tick + 1
            columns = {"thread": "http-1", "trace": trace}
            log.row("cpu", time + 0.005, STEADY, labels="[tenant=a]", **columns)
            log.wait("wall", time, time + 0.02, STEADY, state="running", **columns)
            log.request(trace, "GET /cart", time, time + 0.02)
        for _ in range(4 if second < 10 else 40):
            log.row("cpu", second + 0.25, BURST, thread="reindex")
    waiter = {"thread": "http-2", "trace": SLOW_TRACE}
    log.wait("wall", 8, 12, "Thread.run;Shop.serve;Index.find", state="blocked", **waiter)
    log.wait("lock", 8, 12, "Thread.run;Shop.serve;Index.find", peer="reindex", **waiter)
    log.wait("holder", 8, 12, "Thread.run;Index.rebuild", thread="reindex", peer="http-2")
    log.wait(
        "wall", 12, 13, "Thread.run;Mail.send", state="sleeping", thread="mail", trace=SLOW_TRACE
    )
    log.request(SLOW_TRACE, "GET /cart", 8, 13)
    return log.wait("pause", 15, 15.5, "G1CollectFull", thread="")


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recording")
    for start in (0, 10):
        fill(Log(start, 10)).write(folder)
    return folder


@pytest.fixture
def view(show, recording):
    return lambda fragment="": show("flame", recording, fragment=fragment)


def period(start, end):
    return f"2024-05-04T12:00:{start:06.3f}Z/2024-05-04T12:00:{end:06.3f}Z"


def point_after(browser, selector, gutter, share, down):
    width = browser.bounds(selector)["width"]
    return browser.point(selector, (gutter + share * (width - gutter)) / width, down)


def cell(browser, time):
    down = (time % 1) * 50 * HEAT_CELL
    return point_after(browser, "#chart", HEAT_GUTTER, (int(time) + 0.5) / 20, down)


def on_lane(browser, lane, share):
    down = LANES_TOP + (lane + 0.5) * LANE
    return point_after(browser, "#threads canvas", TRACK_GUTTER, share, down)


def test_heat_map_shows_a_burst_as_a_stripe(browser, view):
    view()
    assert browser.text("#cells") == "cells of 20 ms"
    stripe = {browser.pixel("#chart", cell(browser, second + 0.25)) for second in (11, 15, 19)}
    beside = {browser.pixel("#chart", cell(browser, second + 0.27)) for second in (11, 15, 19)}
    assert len(stripe) == len(beside) == 1 and sum(*stripe) < sum(*beside) - 200
    assert browser.tooltip_at(cell(browser, 12.25)).endswith(
        "12:00:12.260 UTC Total 400 ms in 20 ms"
    )
    browser.pointer(cell(browser, 12.25), cell(browser, 13.27), pressed=True)
    assert browser.fragment() == "range=" + period(12.24, 13.28)
    assert browser.hover(2, 0.1).startswith("Index.rebuild Total 800 ms")


def test_a_few_heavy_samples_leave_the_heat_map_readable(browser, show, tmp_path):
    log = Log(0, 20)
    for second in range(20):
        log.row("cpu", second + 0.5, STEADY, 500 if second < 3 else 1)
    log.write(tmp_path / "in")
    show("flame", "in")
    heavy, usual, empty = (
        sum(browser.pixel("#chart", cell(browser, t))) for t in (1.51, 9.51, 9.7)
    )
    assert heavy + 200 < usual < empty - 80


def test_two_ranges_are_compared(browser, view):
    view("range=" + period(0, 10))
    browser.find("#compare").click()
    browser.pointer(cell(browser, 10.01), cell(browser, 14.99), pressed=True)
    browser.driver.refresh()
    assert browser.text("#range").endswith("baseline 700 ms, scaled by 0.5")
    assert browser.hover(2, 0.1).startswith("Index.rebuild Total 200 ms → 2 s +1.8 s +900%")
    assert "500 ms → 500 ms" in browser.hover(1, 0.9)


@pytest.mark.parametrize("event", ["cpu", "wall"])
def test_figures_equal_the_commands(browser, view, sampler, recording, event):
    start, end = period(9.213, 12.407).split("/")
    view(f"view=table&event={event}&range={start}/{end}&labels=off")
    folded = sampler("merge", recording, "-e", event, "--from", start, "--to", end).stdout
    stacks = [line.rsplit(" ", 1) for line in folded.splitlines()]
    whole = sum(int(count) for _, count in stacks)
    rows = browser.rows("#table")
    assert len(rows) >= 5
    for name, _, _, _, share in rows:
        total = sum(int(count) for stack, count in stacks if name in stack.split(";"))
        assert share == f"{total / whole:.2%}", name


def test_switches_are_kept_in_the_address(browser, view):
    view("view=table")

    def methods():
        return {row[0] for row in browser.rows("#table")}

    assert {"[tenant=a]", "memcpy"} <= methods()
    for switch in ("threads", "native", "labels"):
        browser.find(f"#switches [value={switch}]").click()
    browser.driver.refresh()
    assert "[reindex tid=751]" in methods() and not {"[tenant=a]", "memcpy"} & methods()
    browser.find("#events [value=alloc]").click()
    browser.driver.refresh()
    assert browser.text("h1") == "Allocated memory"
    assert browser.rows("#table")[0][:2] == ["byte[]", "80 KiB"]


def test_tracks_tell_of_waits_holders_and_pauses(browser, view):
    view("view=threads")
    pool, first, second = range(3)
    for share in (0.45, 0.55):
        tooltip = browser.tooltip_at(on_lane(browser, second, share))
        assert tooltip.startswith("Blocked on a lock for 4 s Thread http-2")
        assert tooltip.endswith(
            "Index.find Shop.serve Thread.run Held by reindex Index.rebuild Thread.run"
        )
    x, y = on_lane(browser, second, 0.45)
    red, green, _ = browser.pixel("#threads canvas", (x, y + 7))
    assert red > green + 80
    assert "Pause of 500 ms" in browser.tooltip_at(on_lane(browser, second, 0.76))
    assert "CPU 0.50 cores Throttled 25.00%" in browser.tooltip_at(on_lane(browser, -3, 0.175))
    assert "Running 4 s" in browser.tooltip_at(on_lane(browser, first, -0.05))
    browser.pointer(on_lane(browser, pool, -0.05), pressed=True)
    browser.driver.refresh()
    assert browser.tooltip_at(on_lane(browser, 1, 0.62)).startswith("Sleeping for 1 s Thread mail")


def test_one_thread_in_time_order(browser, view):
    view("view=threads&range=" + period(1, 2))
    browser.pointer(on_lane(browser, 1, -0.05), pressed=True)
    assert "view=order" in browser.fragment() and "thread=http-1" in browser.fragment()
    third_frame = 29 + 2.5 * 18
    tooltip = browser.tooltip_at(browser.point("#order-graph canvas", 0.31, third_frame))
    assert tooltip == "Shop.price From 12:00:01.300 For 20 ms"
    assert browser.tooltip_at(browser.point("#order-graph canvas", 0.36, third_frame)) == ""


def test_slow_requests_and_their_traces(browser, view):
    view("view=requests")
    assert browser.text("#request-names tbody").startswith("GET /cart 201 20 ms 20 ms")
    assert "1 slow" in browser.text("#request-name")
    assert "waiting for a lock" in browser.text("#answer")
    place = {"graph": "#request-graph", "from_top": True}
    assert browser.hover(2, 0.05, **place).startswith("Mail.send Total 0 → 1 s")
    assert browser.hover(2, 0.9, **place).startswith("Shop.serve Total 20 ms → 4 s")
    browser.find("#traces button").click()
    assert f"trace={SLOW_TRACE:032x}" in browser.fragment()
    lanes = [browser.tooltip_at(on_lane(browser, lane, -0.05)) for lane in (1, 2, 3)]
    assert lanes == ["http-2 Blocked on a lock 4 s", "mail Sleeping 1 s", ""]


def test_only_the_requests_of_the_page_are_compared(browser, show, recording):
    show("flame", recording, "--from", period(14, 20)[:24], "--threads", fragment="view=requests")
    assert {row[0] for row in browser.rows("#traces")} <= {f"{n:016x}" for n in range(141, 201)}
    assert browser.text("#traces tbody").count(" 20 ms") == 10
    assert browser.find("#switches [value=threads]").get_attribute("aria-pressed") == "false"


def test_percentiles_equal_the_commands(browser, show, sampler, tmp_path):
    log = Log().row("cpu", 1, STEADY)
    for number in range(200):
        log.count("GET /cart", 0.001 * 1.04**number)
    log.write(tmp_path / "in")
    show("flame", "in", fragment="view=requests")
    figures = sampler("spans", "in").stdout.splitlines()[-1].split()[:5]
    assert browser.text("#request-names tbody").split() == ["GET", "/cart", *figures]


def test_requests_open_on_the_cause_under_a_deep_trunk(browser, show, tmp_path):
    trunk = ";".join(f"Filter{depth}.next" for depth in range(90))
    log = Log(0, 30)
    for trace in range(1, 101):
        end = trace / 5 + (0.02 if trace < 100 else 5)
        leaves = "Shop.price" if trace < 100 else "Shop.checkFraud;java/lang/Thread.sleep"
        log.wait("wall", trace / 5, end, f"{trunk};{leaves}", state="sleeping", trace=trace)
        log.request(trace, "GET /cart", trace / 5, end)
    log.write(tmp_path / "in")
    show("flame", "in", fragment="view=requests")
    assert browser.text("#status").startswith("Shop.checkFraud total 0 → 5 s")
    middle = browser.bounds("#request-graph")["height"] // 18 // 2
    assert browser.hover(middle, 0.5, "#request-graph", True).startswith(("Shop.check", "Filter8"))


def test_each_event_is_shown_in_its_own_terms(browser, show, tmp_path):
    shop().write(tmp_path / "in")
    show("flame", "in")
    browser.find("#switches [value=lines]").click()
    assert "Kernel 11.11%" in browser.text("#legend")
    assert browser.hover(3, 0.9).startswith("shop/Zip.fill:12 ")
    assert browser.hover(6, 0.9).startswith("vfs_read ")
    assert browser.colour(6, 0.99) != browser.colour(5, 0.99)
    browser.find("#events [value=pause]").click()
    assert browser.text("#legend").startswith("Cause 100.00%")
    assert "Lines" not in browser.text("#switches")
    browser.press("o")
    assert browser.text("main") == "The event pause has no threads."

    browser.open(tmp_path / "page.html", "view=threads&event=alloc")
    assert browser.text("#legend") == "Samples of alloc Pause"
    name, sample = (on_lane(browser, 0, share) for share in (-0.05, 4 / 60))
    without_throttling = -30
    assert browser.tooltip_at((name[0], name[1] + without_throttling)) == "main alloc 7 KiB"
    tooltip = browser.tooltip_at((sample[0], sample[1] + without_throttling))
    assert tooltip.startswith("alloc: a sample of 4 KiB") and "byte[] shop/" in tooltip


def test_short_row_does_not_end_the_wait_around_it(browser, show, tmp_path):
    log = Log(0, 10).wait("wall", 0, 10, "idle", state="parked")
    log.row("wall", 2, "idle", state="waiting_for_cpu").write(tmp_path / "in")
    show("flame", "in", fragment="view=threads")
    assert "Parked for 10 s" in browser.tooltip_at(browser.point("#threads canvas", 0.8, 28))


def test_names_of_threads_and_requests_stay_text(browser, show, tmp_path):
    name = "</script><img src=x onerror=document.body.remove()>"
    log = Log(0, 1).wait("wall", 0, 1, name, thread=name, state="blocked", trace=1)
    log.request(1, name, 0, 0.9).write(tmp_path / "in")
    show("flame", "in", fragment="view=requests")
    assert name in browser.text("#request-names")
    browser.press("o")
    assert name in browser.text("#order-thread")
    browser.press("w")
    assert browser.tooltip_at(browser.point("#threads canvas", 0.5, 28)).count(name) == 3
    assert browser.evaluate("document.images.length") == 0


def test_run_writes_a_page_with_answers(browser, java, sampler, tmp_path):
    command = java.command("Spanned", "platform", 40, classpath=[BUILD / "sampler.jar"])
    sampler("run", "-e", "cpu,wall", "-o", "run.html", "--", *command)
    browser.open(tmp_path / "run.html", "view=requests&request=handed-over")
    assert "handed-over" in browser.text("#request-name")
    assert " requests " in browser.text("#answer") and "sampler why" not in browser.text("#answer")
    browser.open(tmp_path / "run.wall.html")
    assert browser.text("h1").startswith("Wall-clock time")

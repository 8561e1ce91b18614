"""The flame graph page, in a real browser."""

import collections
import random
from urllib.parse import quote

import pytest

from harness.pages import SHOP, write_profile, write_windows

Keys = pytest.importorskip("selenium.webdriver").Keys


def test_hover_and_zoom(browser, flame):
    flame(SHOP)
    assert browser.hover(1, 0.5) == (
        "Shop.main Total 1 s 100.00% 100 × 10 ms Self 50 ms 5.00% 5 × 10 ms Java"
    )
    assert browser.hover(3, 0.9) == ""
    browser.click(2, 0.1)
    assert browser.text("#status").startswith("Shop.load total 300 ms (30.00%)")
    assert browser.hover(3, 0.9).startswith("read Total 100 ms 10.00%")
    assert "Of zoom 33.33%" in browser.text("#tooltip")
    browser.find("#reset-zoom").click()
    assert browser.hover(2, 0.9).startswith("Shop.save")


@pytest.mark.parametrize(
    "event, unit, count, title, amount",
    [
        ("alloc", "bytes", 3 << 40, "Allocated memory", "3 TiB"),
        ("lock", "nanoseconds", 2_500_000, "Lock contention", "2.5 ms"),
    ],
)
def test_amounts_are_in_the_unit_of_the_event(browser, flame, event, unit, count, title, amount):
    flame({"Shop.main": count}, event=event, unit=unit, samples=3)
    assert browser.text("h1") == title
    assert f"Self {amount} 100.00%" in browser.hover(1, 0.5)


def test_reversed_icicle_starts_from_the_leaves(browser, flame):
    flame(SHOP)
    browser.press("i", "r")
    assert browser.hover(1, 0.5, from_top=True).startswith("Json.parse Self 300 ms")
    assert browser.hover(2, 0.5, from_top=True).startswith(
        "Shop.load Leaf's self by this path 200 ms"
    )
    assert browser.hover(2, 0.65, from_top=True).startswith(
        "Shop.price Leaf's self by this path 100 ms"
    )


def test_search(browser, flame):
    flame({**SHOP, "Shop.main;Shop$Cart.add(int": 100})
    unmatched = browser.colour(2, 0.1)
    for pattern, result in [
        ("price|parse", "35.00% matched, 700 ms"),  # nested matches count once
        ("Price", "No match"),
        ("^json", "15.00% matched"),
        ("add(", "(not a regular expression): 50.00% matched"),
        ("nothing", "No match"),
        ("Shop$Cart", "50.00% matched"),
    ]:
        browser.press("/", pattern, Keys.ENTER)
        browser.wait_for("#matched", result)
    assert browser.colour(2, 0.1) != unmatched
    browser.press("/", "parse", Keys.ENTER)
    browser.wait_for("#matched", "15.00%")
    browser.press("n", "n")
    assert browser.text("#status").startswith("Json.parse total 100 ms")


def test_runaway_pattern_does_not_hang_the_page(browser, flame):
    flame({"a" * 60 + "b": 1}, fragment="search=" + quote("(a+)+$"))
    assert browser.hover(1, 0.5).startswith("aaaa")
    browser.wait_for("#matched", "too slow")


def test_colours_and_legend_follow_kinds(browser, flame):
    flame({"A.a_[j]": 1, "B.b_[i]": 1, "Heap::grow": 1, "write": 1})
    assert "Compiled 25.00% Inlined 25.00% Native 25.00% C++ 25.00%" in browser.text("#legend")
    assert len({browser.colour(1, across) for across in (0.2, 0.45, 0.7, 0.95)}) == 4


def test_table_merges_tiers_and_lines_and_sorts(browser, flame):
    flame({**SHOP, "Shop.main;Shop.save:12_[j];Shop.save:14_[i]": 100}, fragment="view=table")
    assert browser.rows("#table")[:2] == [
        ["Shop.save", "1.15 s", "57.50%", "1.15 s", "57.50%"],
        ["Shop.price", "400 ms", "20.00%", "500 ms", "25.00%"],
    ]
    for column, first in [(3, "Shop.main"), (3, "read"), (1, "Json.parse")]:
        browser.find(f"#table th:nth-child({column}) button").click()
        assert browser.rows("#table")[0][0] == first
    browser.press("/", "shop")
    browser.wait_for("#row-count", "4 matching methods")


def test_callers_and_callees(browser, flame):
    flame(SHOP)
    browser.hover(2, 0.5)
    browser.press("m")
    assert browser.text("#method-summary") == (
        "Shop.price total 500 ms (50.00%), self 400 ms (40.00%)"
    )
    recursion = ["Shop.price", "400 ms", "80.00%"]
    assert browser.rows("#caller-list") == [["Shop.main", "500 ms", "100.00%"], recursion]
    assert browser.rows("#callee-list") == [recursion, ["Json.parse", "100 ms", "20.00%"]]
    browser.find("#callee-list tr:nth-child(2) button").click()
    assert browser.hover(1, 0.1, graph="#callers").startswith("Shop.load Total 200 ms")


def test_sums_agree_with_the_stacks(browser, show, tmp_path):
    generator = random.Random(1)
    stacks = [generator.choices("abcdefgh", k=generator.randint(1, 9)) for _ in range(900)]
    (tmp_path / "in.txt").write_text("".join(f"{';'.join(stack)} 1\n" for stack in stacks))
    show("flame", "in.txt", fragment="view=table")
    assert {row[0]: (int(row[1]), int(row[3])) for row in browser.rows("#table")} == {
        name: (sum(s[-1] == name for s in stacks), sum(name in s for s in stacks))
        for name in "abcdefgh"
    }
    calls = collections.Counter(call for s in stacks for call in set(zip(s, s[1:])))
    browser.open(tmp_path / "page.html", "view=method&method=c")
    for name, count, _ in browser.rows("#caller-list"):
        assert int(count) == calls[name, "c"]
    assert {row[0]: int(row[1]) for row in browser.rows("#callee-list")} == {
        name: calls["c", name] for name in "abcdefgh"
    }

    browser.press("f", "r")
    from_leaf = []
    for _ in range(4):
        browser.press(Keys.UP)
        name, *words = browser.text("#status").split()
        total = next(word for word in words if word.isdigit())
        from_leaf.append(name)
        assert int(total) == sum(stack[::-1][: len(from_leaf)] == from_leaf for stack in stacks)


def test_keyboard_and_history(browser, flame):
    flame(SHOP)
    browser.press(Keys.UP, Keys.UP)
    assert browser.text("#status").startswith("Shop.price")
    browser.press(Keys.LEFT, Keys.ENTER, "/", "read", Keys.ENTER, "i")
    browser.driver.refresh()
    browser.wait_for("#matched", "10.00%")
    assert browser.hover(2, 0.9, from_top=True).startswith("Shop.load")
    browser.driver.back()
    browser.driver.back()
    assert browser.find("#search").get_attribute("value") == ""
    assert browser.hover(2, 0.9).startswith("Shop.load")
    browser.press(Keys.ESCAPE)
    assert browser.fragment() == ""


def test_malformed_address_is_harmless(browser, flame, tmp_path):
    flame(SHOP)
    for fragment in [
        "%E0%A4%A&&==&__proto__=1&view=constructor",
        "zoom=zzzzzzzzzzzzzzzzzzzzzzzz.-1..%00&callers=x&theme=%22&width=7",
        "range=2025/2026&span=never&search=%5B",
        "view=method&method=missing&zoom=1.2.3",
        "view=table&sort=toString",
    ]:
        browser.open(tmp_path / "page.html", fragment)
        browser.press("f")
        assert browser.hover(1, 0.5).startswith("Shop.main Total 1 s")


def test_names_and_metadata_stay_text(browser, flame):
    names = [
        "</script><script>document.body.remove()</script>",
        "<!--<script>",
        "<img src=x onerror=document.body.remove()>",
        "__proto__",
        "\"'`${1}\\u0041\\ &lt %41 #é😀",
    ]
    flame({f"Shop.main;{name}": 1 for name in names}, service=names[0], **{"tag.<b>": names[2]})
    assert browser.driver.title == f"CPU time · {names[0]}"
    assert f"<b> {names[2]}" in browser.text("#facts")
    assert [browser.hover(2, (place + 0.5) / 5).split(" Total")[0] for place in range(5)] == sorted(
        names
    )
    browser.hover(2, 0.1)
    browser.press("m")
    browser.driver.refresh()
    assert browser.text("#method-summary .name") == names[4]
    browser.press("t")
    assert {row[0] for row in browser.rows("#table")} == {"Shop.main", *names}
    assert browser.evaluate("document.images.length") == 0


def test_header_says_how_complete_the_data_is(browser, flame, show, tmp_path):
    flame(SHOP, host="web-7", pid=4711)
    assert browser.text("#health") == "All stacks whole, none dropped"
    facts = browser.text("#facts")
    assert "every 10 ms Time 2025-03-01 00:00:00 – 00:01:00 UTC" in facts and "web-7" in facts

    broken = {"Shop.main": 90, "[incomplete:bad_stack];read": 6, "[truncated];Shop.price": 4}
    flame(broken, dropped=25, bias="Samples are taken at safepoints.")
    assert browser.text("#health") == (
        "Biased towards safepoints 10.00% of stacks incomplete 25 samples dropped"
    )
    browser.find("#health button").click()
    assert "[incomplete:bad_stack] 6.00% [truncated] 4.00%" in browser.text("#details")

    (tmp_path / "plain.txt").write_text("main;work 1234\n")
    show("flame", "plain.txt")
    assert browser.text("#health") == "Completeness unknown"
    assert browser.hover(2, 0.5).startswith("work Total 1,234 100.00%")


def test_empty_profile(browser, flame):
    flame({})
    for key in "itmfrn":
        browser.press(key, Keys.UP)
        assert browser.text("main") == "There are no samples in this profile."


def test_themes(browser, flame):
    browser.set_screen(scheme="dark")
    flame(SHOP)
    dark = browser.colour(1, 0.5)
    browser.press("d")
    browser.driver.refresh()
    assert sum(browser.colour(1, 0.5)) > sum(dark) + 100


def test_narrow_dense_screen(browser, flame):
    browser.set_screen(width=360, height=640, density=3)
    flame(SHOP, jvm="OpenJDK 64-Bit Server VM " * 4)
    width = browser.bounds("#graph canvas")["width"]
    assert browser.evaluate("document.querySelector('#graph canvas').width") == 3 * width
    assert browser.hover(2, 0.9).startswith("Shop.save")
    for key in "tmf":
        browser.press(key)
        assert browser.evaluate("document.documentElement.scrollWidth") <= 360


def test_timeline_of_a_day(browser, show, tmp_path):
    windows = {minute: {"Shop.main;Shop.idle": 10} for minute in range(1440)}
    windows[842] = {"Shop.main;Shop.spike": 1000}
    show("flame", write_windows(tmp_path / "day", windows))
    assert browser.text("#range").startswith("1,440 windows")
    browser.drag_timeline(0.5, 0.25)
    assert browser.hover(2, 0.99).startswith("Shop.idle Total 36")
    browser.driver.back()
    assert browser.hover(2, 0.99).startswith("Shop.spike")

    browser.open(tmp_path / "page.html", "range=2025-03-01T14:00Z/2025-03-01T14:10Z")
    browser.find("#magnify").click()
    browser.drag_timeline(0.15)
    browser.press(Keys.RIGHT)
    assert (
        browser.text("#range")
        == "2025-03-01 14:02:00 – 14:03:00 UTC · 1 of 1,440 windows · total 10 s"
    )
    browser.press(Keys.RIGHT, shift=True)
    browser.press("/", "spike")
    browser.wait_for("#matched", "99.01%")


def test_diff(browser, show, tmp_path):
    # Before took twice as long, so its counts are halved.
    before = {"A.falls": 2000, "B.gone": 1000, "C.rises": 1000, "D.wobbles": 2000}
    after = {"A.falls": 500, "C.rises": 1500, "D.wobbles": 1040}
    write_profile(tmp_path / "before.gz", before, minutes=2)
    write_profile(tmp_path / "after.gz", after, minute=5)
    show("diff", "before.gz", "after.gz")
    assert "multiplied by 0.5" in browser.text("#facts")
    assert browser.hover(1, 0.1).startswith("A.falls Total 10 s → 5 s −5 s −50% Self")
    assert browser.hover(1, 0.3).startswith("B.gone Total 5 s → 0 −5 s gone")
    assert "+400 ms +4.0% within noise" in browser.hover(1, 0.9)
    falls, rises, wobbles = (browser.colour(1, across) for across in (0.1, 0.5, 0.8))
    assert falls[2] > falls[0] + 40 and rises[0] > rises[2] + 40
    assert max(wobbles) - min(wobbles) < 15
    browser.press("t")
    assert [row[:3] for row in browser.rows("#table")] == [
        ["C.rises", "+10 s", "+200%"],
        ["A.falls", "−5 s", "−50%"],
        ["B.gone", "−5 s", "gone"],
        ["D.wobbles", "+400 ms", "noise"],
    ]
    assert "Total change Total before Total after" in browser.text("#table thead")


def test_half_a_million_frames_in_deep_stacks(browser, flame):
    def stack(number):
        return ";".join(f"Deep{number}.call{depth % 50}" for depth in range(2500)) + ";leaf"

    flame({stack(number): 1 for number in range(200)})
    browser.press("/", "leaf", Keys.ENTER)
    browser.wait_for("#matched", "100.00%")
    browser.press("n")
    assert browser.text("#status").startswith("leaf total 10 ms")
    browser.press("r")
    assert browser.hover(1, 0.5).startswith("leaf Self 2 s")
    browser.press(Keys.ESCAPE, "t")
    assert browser.text("#row-count") == "200 of 10,001 methods"


def test_agent_writes_the_page(browser, java, tmp_path):
    java.run("Split", 0.5, agent="file=split.html,interval=1ms,wall=10ms")
    browser.open(tmp_path / "split.wall.html", "view=order&thread=")
    assert browser.text("h1").startswith("Wall-clock time")
    assert "main (" in browser.text("#order-thread")
    browser.open(tmp_path / "split.html", "view=method&method=Split.sixty")
    assert browser.text("h1").startswith("CPU time")
    assert browser.rows("#caller-list")[0][0].startswith("Split.")

"""What a reader of the page expects of small screens, the search, the keyboard and history."""

from urllib.parse import quote

import pytest

from harness.logs import Log
from harness.pages import SHOP, write_profile, write_windows

webdriver = pytest.importorskip("selenium.webdriver")
Keys = webdriver.Keys

MANY = {f"Shop.main;Hub.call;Leaf.m{number}": 400 - number for number in range(150)}


def search(browser, text, result):
    browser.press("/", text, Keys.ENTER)
    browser.wait_for("#matched", result)


@pytest.mark.parametrize("width", [400, 760])
def test_narrow_screen_keeps_every_figure(browser, show, tmp_path, width):
    name = "com/sun/tools/javac/comp/deeply/nested/package/Attribution.visitMethodDefinition"
    browser.set_screen(width=width)
    folder = write_windows(tmp_path / "in", {0: {name: 100}, 1: {name: 50}})
    show("flame", folder, fragment="range=2025-03-01T00:00Z/2025-03-01T00:01Z")
    browser.click(1, 0.5)
    assert "total 1 s (100.00%), self 1 s (100.00%)" in browser.text("#status")
    for part in ["#status .figures", "#status .name span:last-child", "#range"]:
        assert not browser.is_cut(part), part
    browser.press("t")
    assert browser.text("#table tbody").count(" 1 s") == 2


def test_pasted_names_find_their_frames(browser, flame):
    flame(
        {
            "main;work;[blocked]": 5,
            "[endpoint=/pay];main;pay": 10,
            "main;java/util/HashMap.getNode_[j]": 15,
            "main;java/util/HashMap.getNode:12_[i]": 5,
            "main;java/util/Formatter$FormatSpecifier.print": 25,
            "main;java/lang/Object[]": 28,
            "main;payment": 12,
        }
    )
    for text, result in [
        ("[blocked]", "5.00%"),
        ("[endpoint=/pay]", "10.00%"),
        ("[sleeping]", "No match"),
        ("HashMap.getNode$", "20.00%"),
        ("java.util.Formatter$FormatSpecifier", "25.00%"),
        ("java.lang.Object[]", "28.00%"),
        (" payment ", "12.00%"),
        ("pay", "10.00%"),
        (r"^java\.util\.", "45.00%"),
    ]:
        search(browser, text, result)


def test_a_state_is_self_time_of_its_method(browser, flame, show, tmp_path):
    before = {"main;Shop.poll;[sleeping]": 300, "main;Shop.poll;[running];[waiting_for_cpu]": 100}
    flame(before, fragment="view=table", event="wall")
    assert browser.rows("#table")[0][:3] == ["Shop.poll", "4 s", "100.00%"]
    write_profile(tmp_path / "after.gz", {"main;Shop.poll;[sleeping]": 900}, event="wall")
    show("diff", "in.collapsed.gz", "after.gz", fragment="view=table")
    assert browser.rows("#table")[0][:2] == ["Shop.poll", "+5 s"]


def test_snapshots_are_not_summed(browser, show, tmp_path):
    for minute in range(10):
        log = Log(60 * minute).row("live", 60 * minute, "main;byte[]", (91 + minute) << 20)
        log.write(tmp_path / "in")
    show("flame", "in")
    assert browser.text("#facts").startswith("Total 100 MiB")
    browser.drag_timeline(0.15, 0.35)
    assert browser.hover(1, 0.5).startswith("main Total 94 MiB")


def test_input_without_metadata_leaves_completeness_unknown(browser, show, sampler, tmp_path):
    write_profile(tmp_path / "ours.gz", SHOP)
    (tmp_path / "plain.txt").write_text("main;work 1234\n")
    sampler("merge", "ours.gz", "plain.txt", "-o", "both.collapsed.gz")
    for inputs in (["ours.gz", "plain.txt"], ["plain.txt", "ours.gz"], ["both.collapsed.gz"]):
        show("flame", *inputs)
        assert browser.text("#health") == "Completeness unknown"
        assert browser.text("#facts").startswith("Total 1,334")


def test_callers_open_on_the_method_meant(browser, flame, tmp_path):
    flame(SHOP, fragment="view=table")
    browser.pointer((1, 1))
    browser.press(Keys.DOWN, Keys.DOWN, Keys.DOWN, Keys.UP)
    assert browser.focused() == "Json.parse"
    browser.find("#views [value=method]").click()
    assert browser.text("#method-summary .name") == "Json.parse"
    assert "Share of this method" in browser.text("#caller-list thead")
    browser.press("t")
    search(browser, "save", "15.00%")
    browser.press("m")
    assert browser.text("#method-summary .name") == "Shop.save"
    browser.open(tmp_path / "page.html", "view=method&method=Shop.gone")
    assert browser.text("main") == "There are no samples of Shop.gone here."


def test_reversed_shows_self_time_whatever_the_tier(browser, flame):
    flame({"a;hot_[j]": 30, "b;hot_[i]": 30, "a;hot_[j];c": 40}, fragment="reversed=true")
    tooltip = browser.hover(1, 0.3)
    assert tooltip.startswith("hot Self 600 ms 60.00%") and "Total 1 s 100.00%" in tooltip


def test_lists_start_from_their_top(browser, flame):
    def is_at_top_after(selector, action):
        browser.evaluate("arguments[0].scrollTop = 900", browser.find(selector))
        assert browser.find(selector).get_property("scrollTop") > 0
        action()
        return browser.find(selector).get_property("scrollTop") == 0

    twins = {stack.replace("Hub", "Twin"): count for stack, count in MANY.items()}
    flame({**MANY, **twins}, fragment="view=table")
    assert is_at_top_after("#table", browser.find("#table th:nth-child(3) button").click)
    assert is_at_top_after("#table", lambda: search(browser, "leaf", "100.00%"))

    def open_method(name):
        browser.evaluate(f"location.hash = 'view=method&method={name}'")
        browser.wait_for("#method-summary", name)

    open_method("Hub.call")
    assert is_at_top_after("#callee-list", lambda: open_method("Twin.call"))


def test_scattered_matches_show_and_are_counted(browser, flame):
    stacks = {f"main;c{number};rare": 1 for number in range(3000)}
    flame({**stacks, "main;x;rare;p": 500, "main;y;rare;p": 700, "main;z;rare;q": 1000})
    search(browser, "rare", "100.00%")
    x, y = browser.place(1, 0.3)
    red, green, blue = browser.pixel("#graph canvas", (x, y + 7))
    assert red > green + 80 and blue > green + 80
    browser.press("n", "n")
    assert browser.text("#matched").endswith("2 of 3,003")
    browser.press("r")
    for place, weight in [(1, "30 s"), (2, "12 s"), (3, "10 s"), (1, "30 s")]:
        browser.press("n")
        assert browser.text("#matched").endswith(f"{place} of 3")
        assert weight in browser.text("#status")


def test_back_undoes_one_step(browser, flame):
    flame(SHOP)
    browser.press("i", "d")
    browser.driver.back()
    assert browser.fragment() == "view=icicle"
    browser.press("/", "ab", Keys.BACKSPACE, Keys.BACKSPACE)
    browser.driver.back()
    assert browser.fragment() == "view=icicle&search=a"


def test_double_click_zooms_once(browser, flame):
    flame(SHOP)
    browser.pointer(browser.place(3, 0.25))
    webdriver.ActionChains(browser.driver).double_click().perform()
    assert browser.text("#status").startswith("read ")


def test_link_means_the_same_frame_on_another_page(browser, show, tmp_path):
    windows = {0: {"main;early": 10, "main;kept": 10}, 1: {"main;kept": 10, "main;late": 10}}
    folder = write_windows(tmp_path / "in", windows)
    links = []
    for across in (0.1, 0.5):
        show("flame", folder)
        browser.click(2, across)
        links.append(browser.fragment())
    show("flame", folder, "--from", "2025-03-01T00:01Z", fragment=links[1])
    assert browser.text("#status").startswith("kept ")
    browser.open(tmp_path / "page.html", links[0])
    assert "has no samples here" in browser.text("#status")


def test_keyboard_is_never_trapped(browser, flame, show):
    browser.set_screen(width=400)
    flame(SHOP, fragment="view=method&method=" + quote("Json.parse"))
    for key in (Keys.ENTER, Keys.ESCAPE):
        browser.press("/", "x", key)
        assert browser.focused() == "Shop.load"
    browser.press(Keys.DOWN)
    assert browser.focused() == "Shop.price"
    browser.set_screen()
    show("diff", "in.collapsed.gz", "in.collapsed.gz")
    browser.evaluate("arguments[0].focus()", browser.find("#width"))
    browser.press("i")
    assert browser.fragment() == "view=icicle"


def test_overlapping_and_short_windows(browser, show, tmp_path):
    windows = [(0, 1, 600), (1, 1, 600), (0.4, 1, 300), (1.4, 1, 300), (2.4, 0.005, 60)]
    paths = [
        write_profile(tmp_path / f"{number}.gz", {"main": count}, minute, minutes)
        for number, (minute, minutes, count) in enumerate(windows)
    ]
    show("flame", *paths)
    for across in (0.1, 0.3, 0.5, 0.7):
        browser.pointer(browser.point("#chart", across, 20))
        promised = browser.text("#tooltip").split("Total ")[1].split(" s ")[0]
        browser.drag_timeline(across)
        assert browser.text("#range").endswith(f"total {promised} s")
    browser.press(Keys.ESCAPE)
    assert browser.pixel("#chart", browser.point("#chart", 0.5, 10)) != (0, 0, 0)

"""Measures the page on three shapes of 500,000 frames, and on an hour and a day of a service.

Arguments choose among: bushy deep flat hour day.
"""

import random
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from harness import SAMPLER
from harness.browser import Browser
from harness.logs import Log

FRAMES = 500_000
DEPTH = 2500
REPEATS = 10


def bushy() -> Iterator[str]:
    generator = random.Random(1)
    stacks = ["Main.main"]
    while len(stacks) < FRAMES:
        stack = generator.choice(stacks)
        for name in generator.choices(range(50_000), k=generator.randint(1, 6)):
            stack += f";app/C{name // 20}.m{name % 20}"
            stacks.append(stack)
        yield stack


def deep() -> Iterator[str]:
    for tower in range(FRAMES // DEPTH):
        yield ";".join(f"app/C{tower}.m{depth % 50}" for depth in range(DEPTH))


def flat() -> Iterator[str]:
    return (f"Main.main;app/C{name}.m" for name in range(FRAMES))


SHAPES = {"bushy": bushy, "deep": deep, "flat": flat}
SERVICES = {"hour": (60, 45_000), "day": (1440, 4200)}


def record_service(folder: Path, minutes: int, rows_each_minute: int) -> None:
    """200 threads and 20,000 stacks. Two rows in three are `cpu`, and half are in a request."""
    generator = random.Random(1)
    stacks = ["Thread.run"]
    while len(stacks) < 20_000:
        stacks.append(f"{generator.choice(stacks)};app/C{generator.randrange(5000)}.m")
    for minute in range(minutes):
        log = Log(60 * minute)
        for number in range(0, rows_each_minute, 6):
            time = 60 * (minute + generator.random())
            trace = minute * rows_each_minute + number + 1
            log.request(trace, f"GET /{number % 20}", time - generator.expovariate(50), time)
            for part in range(6):
                log.row(
                    "wall" if part % 3 == 0 else "cpu",
                    time - part / 100,
                    stacks[int(len(stacks) * generator.random() ** 3)],
                    thread=f"http-{generator.randrange(200)}",
                    state="parked" if part % 3 == 0 else "",
                    trace=trace if part < 3 else 0,
                )
        log.write(folder)


def busy_milliseconds(browser: Browser) -> float:
    """The CPU time of the page's main thread so far."""
    browser.settle()
    metrics = browser.driver.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
    return 1000 * next(float(each["value"]) for each in metrics if each["name"] == "TaskDuration")


def measure(browser: Browser, page: Path) -> dict[str, float]:
    browser.open(page)
    costs = {"Open": busy_milliseconds(browser)}

    def record(name: str, action: Callable[[int], object], repeats: int = 1) -> None:
        start = busy_milliseconds(browser)
        for repeat in range(repeats):
            action(repeat)
            browser.settle()
        costs[name] = (busy_milliseconds(browser) - start) / repeats

    def scroll(pixels: int) -> None:
        browser.evaluate(f"document.getElementById('graph').scrollBy(0, {pixels})")

    def search() -> None:
        browser.evaluate("location.hash = 'search=C1'")
        browser.wait_for("#matched", "matched")

    points = [browser.place(2, (repeat + 0.5) / REPEATS) for repeat in range(REPEATS)]
    record("Hover", lambda repeat: browser.pointer(points[repeat]), REPEATS)
    record("Scroll", lambda repeat: scroll(-300 if repeat < REPEATS / 2 else 300), REPEATS)
    record("Zoom", lambda _: browser.pointer(points[3], pressed=True))
    record("Search", lambda _: search())
    browser.evaluate("location.hash = ''")
    record("Reverse", lambda _: browser.press("r"))
    record("Table", lambda _: browser.press("t"))
    if browser.find("#time-views").is_displayed():
        browser.press("f")
        record("Range", lambda _: browser.drag_timeline(0.3, 0.6))
        browser.evaluate("location.hash = ''")
        record("Tracks", lambda _: browser.press("w"))
        record("Zoom in time", lambda _: browser.press("+"), 3)
        record("Requests", lambda _: browser.press("q"))
    return costs


def write_page(name: str, folder: Path) -> Path:
    page, stacks, source = folder / "page.html", "", "-"
    if name in SERVICES:
        source = str(folder / "windows")
        record_service(Path(source), *SERVICES[name])
    else:
        stacks = "".join(f"{stack} 1\n" for stack in SHAPES[name]())
    command = [str(SAMPLER), "flame", source, "-o", str(page)]
    subprocess.run(command, input=stacks, text=True, check=True, capture_output=True)
    return page


def main() -> None:
    browser = Browser()
    try:
        browser.set_screen(width=1920, height=1080)
        browser.driver.execute_cdp_cmd("Performance.enable", {"timeDomain": "threadTicks"})
        for name in sys.argv[1:] or [*SHAPES, *SERVICES]:
            with tempfile.TemporaryDirectory() as folder:
                page = write_page(name, Path(folder))
                costs = ", ".join(f"{k} {ms:.0f} ms" for k, ms in measure(browser, page).items())
                print(f"{name}: {page.stat().st_size / 1e6:.1f} MB, {costs}")
    finally:
        browser.driver.quit()


if __name__ == "__main__":
    main()

"""Measures the flame graph page on three shapes of profile, each of 500,000 frames."""

import random
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from harness import SAMPLER
from harness.browser import Browser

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
    return costs


def main() -> None:
    browser = Browser()
    try:
        browser.set_screen(width=1920, height=1080)
        browser.driver.execute_cdp_cmd("Performance.enable", {"timeDomain": "threadTicks"})
        for shape in (bushy, deep, flat):
            with tempfile.TemporaryDirectory() as folder:
                page = Path(folder, "page.html")
                stacks = "".join(f"{stack} 1\n" for stack in shape())
                command = [str(SAMPLER), "flame", "-", "-o", str(page)]
                subprocess.run(command, input=stacks, text=True, check=True, capture_output=True)
                costs = ", ".join(f"{k} {ms:.0f} ms" for k, ms in measure(browser, page).items())
                print(f"{shape.__name__}: {page.stat().st_size / 1e6:.1f} MB, {costs}")
    finally:
        browser.driver.quit()


if __name__ == "__main__":
    main()

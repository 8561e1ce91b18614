"""Uses a flame graph page in headless Chromium, as a reader would."""

import os
import shutil
from pathlib import Path
from typing import Any

from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

ROW_HEIGHT = 18
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def is_installed() -> bool:
    return all(shutil.which(program) for program in ("chromium", "chromedriver"))


class Browser:
    def __init__(self) -> None:
        options = webdriver.ChromeOptions()
        options.binary_location = str(shutil.which("chromium"))
        for flag in FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else []):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        service = Service(str(shutil.which("chromedriver")), env={**os.environ, "TZ": "UTC"})
        self.driver = webdriver.Chrome(service=service, options=options)
        self.set_screen()

    def set_screen(
        self, width: int = 1280, height: int = 720, density: float = 1, scheme: str = "light"
    ) -> None:
        metrics = {"width": width, "height": height, "deviceScaleFactor": density, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    def open(self, path: Path, fragment: str = "") -> None:
        self.driver.get("about:blank")
        self.driver.get(f"{path.as_uri()}#{fragment}")
        self.settle()

    def settle(self) -> None:
        """Lets the page handle what is pending, such as a scroll or a resize."""
        self.driver.execute_async_script(
            "requestAnimationFrame(() => requestAnimationFrame(arguments[0]))"
        )

    def complaints(self) -> list[str]:
        """Errors since the last call. An attempt to load anything is one."""
        log = self.driver.get_log("browser")
        return [entry["message"] for entry in log if entry["level"] == "SEVERE"]

    def evaluate(self, expression: str, *arguments: object) -> Any:
        return self.driver.execute_script(f"return {expression}", *arguments)

    def find(self, selector: str) -> Any:
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def text(self, selector: str) -> str:
        """What is visible of it, on one line."""
        return " ".join(self.find(selector).text.split())

    def wait_for(self, selector: str, text: str) -> None:
        WebDriverWait(self.driver, 60, poll_frequency=0.02).until(
            lambda _: text in self.text(selector), f"no {text!r} in {selector}"
        )

    def rows(self, selector: str) -> list[list[str]]:
        """For each row of a table, its method and then each of its figures."""
        rows = self.evaluate(
            """[...document.querySelectorAll(arguments[0] + " tbody tr")].map(
                 (row) => [...row.querySelectorAll("td > *")].map((part) => part.textContent))""",
            selector,
        )
        return list(rows)

    def fragment(self) -> str:
        return str(self.evaluate("location.hash.slice(1)"))

    def press(self, *keys: str, shift: bool = False) -> None:
        actions = ActionChains(self.driver)
        if shift:
            actions.key_down(Keys.SHIFT).send_keys(*keys).key_up(Keys.SHIFT)
        else:
            actions.send_keys(*keys)
        actions.perform()

    def bounds(self, selector: str) -> dict[str, float]:
        return dict(self.evaluate("arguments[0].getBoundingClientRect()", self.find(selector)))

    def place(
        self, row: int, across: float, graph: str = "#graph", from_top: bool = False
    ) -> tuple[int, int]:
        """A point in a row of a graph, where 0 is the row in view that is nearest the root."""
        bounds = self.bounds(f"{graph} canvas")
        distance = (row + 0.5) * ROW_HEIGHT
        y = bounds["top"] + distance if from_top else bounds["bottom"] - distance
        return round(bounds["left"] + across * bounds["width"]), round(y)

    def pointer(self, *points: tuple[int, int], pressed: bool = False) -> None:
        actions = ActionBuilder(self.driver, duration=0)
        actions.pointer_action.move_to_location(*points[0])
        if pressed:
            actions.pointer_action.pointer_down()
            for point in points[1:]:
                actions.pointer_action.move_to_location(*point)
            actions.pointer_action.pointer_up()
        actions.perform()

    def hover(self, *place: Any, **graph: Any) -> str:
        """Returns the tooltip."""
        self.pointer(self.place(*place, **graph))
        return self.text("#tooltip")

    def click(self, *place: Any, **graph: Any) -> None:
        self.pointer(self.place(*place, **graph), pressed=True)

    def drag_timeline(self, *shares: float) -> None:
        bounds = self.bounds("#chart")
        y = round(bounds["top"] + 20)
        points = [(round(bounds["left"] + share * bounds["width"]), y) for share in shares]
        self.pointer(*points, pressed=True)

    def point(self, selector: str, across: float, down: float) -> tuple[int, int]:
        """`across` is a share of the element's width, and `down` is in pixels."""
        bounds = self.bounds(selector)
        return round(bounds["left"] + across * bounds["width"]), round(bounds["top"] + down)

    def tooltip_at(self, point: tuple[int, int]) -> str:
        self.pointer(point)
        return self.text("#tooltip")

    def pixel(self, selector: str, point: tuple[int, int]) -> tuple[int, int, int]:
        """Of a canvas, at a point of the window."""
        bounds = self.bounds(selector)
        red, green, blue, _ = self.evaluate(
            """((canvas, x, y) => [...canvas.getContext("2d").getImageData(x, y, 1, 1).data]
               )(...arguments)""",
            self.find(selector),
            point[0] - bounds["left"],
            point[1] - bounds["top"],
        )
        return red, green, blue

    def is_cut(self, selector: str) -> bool:
        """Whether some of an element is outside the window, or hidden by its own edge."""
        bounds, element = self.bounds(selector), self.find(selector)
        overflows = self.evaluate("arguments[0].scrollWidth > arguments[0].clientWidth", element)
        return bool(overflows or not 0 < bounds["right"] <= self.evaluate("innerWidth"))

    def focused(self) -> str:
        return str(self.evaluate("document.activeElement.title || document.activeElement.id"))

    def colour(self, row: int, across: float) -> tuple[int, int, int]:
        """Of the flame graph, just above the text of a row."""
        pixel = self.evaluate(
            """((canvas, up, across) => [...canvas.getContext("2d").getImageData(
                 canvas.width * across, canvas.height - up * devicePixelRatio, 1, 1).data]
               )(...arguments)""",
            self.find("#graph canvas"),
            (row + 1) * ROW_HEIGHT - 2,
            across,
        )
        return pixel[0], pixel[1], pixel[2]

"""Frames as the agent spells them with `lines` and `ann`."""

import re
from typing import NamedTuple

from harness import Stack

JAVA_FRAME = re.compile(r"(.*?)(?::(-?\d+))?_\[[ji01]\]")


class Frame(NamedTuple):
    name: str
    line: int | None = None
    is_java: bool = True

    def __str__(self) -> str:
        return f"{self.name}:{self.line}" if self.line else self.name


def java_frame(name: str, line: int) -> Frame:
    """Lambdas lose their numbers, which depend on the compiler."""
    return Frame(re.sub(r"\.lambda\$\w+\$\d+$", ".lambda", name), line if line > 0 else None)


def parse(stack: Stack) -> list[Frame]:
    frames = []
    for text in stack:
        match = JAVA_FRAME.fullmatch(text)
        frames.append(
            java_frame(match[1], int(match[2] or 0)) if match else Frame(text, None, False)
        )
    return frames

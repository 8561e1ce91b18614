"""Reads collapsed stacks and their metadata, independently of the product's own reader."""

import gzip
import re
import struct
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Callable, Iterable

Stack = tuple[str, ...]  # root first
# A pattern is frames joined by ";" that must be adjacent somewhere in a stack. "*" stands for any
# text within a frame and "..." for any number of frames; "^" anchors at the root, "$" at the leaf.
Selector = str | Callable[[Stack], bool]

GZIP_MAGIC = b"\x1f\x8b"
GZIP_HAS_EXTRA_FIELD = 4
BROKEN_WALK = re.compile(r"\[incomplete:(.*)\]|\[(truncated)\]")


@dataclass
class Profile:
    stacks: Counter[Stack] = field(default_factory=Counter)
    metadata: dict[str, str] = field(default_factory=dict)

    @staticmethod
    def read(*paths: Path) -> "Profile":
        """Sums the files. The metadata is the last file's."""
        profile = Profile()
        for path in paths:
            data = path.read_bytes()
            if data.startswith(GZIP_MAGIC):
                profile.metadata = _parse_metadata(data)
                data = gzip.decompress(data)
            profile.stacks += Profile.parse(data.decode()).stacks
        return profile

    @staticmethod
    def parse(text: str) -> "Profile":
        stacks: Counter[Stack] = Counter()
        for line in filter(None, text.split("\n")):
            frames, count = line.rsplit(" ", 1)
            stacks[tuple(frames.split(";"))] += int(count)
        return Profile(stacks)

    @property
    def total(self) -> int:
        return sum(self.stacks.values())

    @property
    def frames(self) -> set[str]:
        return {frame for stack in self.stacks for frame in stack}

    def having(self, selector: Selector) -> "Profile":
        selects = _predicate(selector)
        return self._of(stack for stack in self.stacks if selects(stack))

    def without(self, selector: Selector) -> "Profile":
        selects = _predicate(selector)
        return self._of(stack for stack in self.stacks if not selects(stack))

    def count(self, selector: Selector) -> int:
        return self.having(selector).total

    def share(self, selector: Selector) -> float:
        assert self.total > 0, "the profile has no samples"
        return self.count(selector) / self.total

    def assert_share(self, selector: Selector, at_least: float) -> None:
        """On failure, shows the stacks that do not match."""
        share = self.share(selector)
        assert share >= at_least, f"{share:.1%} match {selector}; not:\n{self.without(selector)}"

    def incomplete(self) -> "Profile":
        return self.having("[incomplete:*]")

    def broken_walks(self) -> Counter[str]:
        """The count for each reason why a stack lacks callers."""
        reasons: Counter[str] = Counter()
        for stack, count in self.stacks.items():
            match = next(filter(None, map(BROKEN_WALK.fullmatch, stack)), None)
            if match:
                reasons[match[1] or match[2]] += count
        return reasons

    def _of(self, stacks: Iterable[Stack]) -> "Profile":
        return Profile(Counter({stack: self.stacks[stack] for stack in stacks}), self.metadata)

    def __repr__(self) -> str:
        hottest = [f"{';'.join(stack)} {count}" for stack, count in self.stacks.most_common(12)]
        return "\n".join([f"{self.total} in {len(self.stacks)} stacks", *hottest])


def _predicate(selector: Selector) -> Callable[[Stack], bool]:
    if callable(selector):
        return selector
    frames = selector.removeprefix("^").removesuffix("$").split(";")
    parts = [
        "(?:[^;]*;)*" if frame == "..." else re.escape(frame).replace(r"\*", "[^;]*") + ";"
        for frame in frames
    ]
    start = "^;" if selector.startswith("^") else ";"
    pattern = re.compile(start + "".join(parts) + ("$" if selector.endswith("$") else ""))
    return lambda stack: pattern.search(f";{';'.join(stack)};") is not None


def _parse_metadata(data: bytes) -> dict[str, str]:
    """Values keep their escapes. Those of a repeated key are joined by new lines."""
    if not data[3] & GZIP_HAS_EXTRA_FIELD:
        return {}
    (length,) = struct.unpack_from("<H", data, 14)
    metadata: dict[str, str] = {}
    for line in filter(None, data[16 : 16 + length].decode().split("\n")):
        key, value = line.split("=", 1)
        metadata[key] = f"{metadata[key]}\n{value}" if key in metadata else value
    return metadata

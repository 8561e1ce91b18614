"""Starts Neighbour.java."""

from typing import Any, Sequence

from harness import Java, Process


def start(
    java: Java, thing: str, seconds: float, flags: Sequence[str], **arguments: Any
) -> Process:
    if java.jvm.version >= 22:
        flags = [*flags, "--enable-native-access=ALL-UNNAMED"]
    library = java.library("neighbour.c")
    return java.start("Neighbour", thing, seconds, library, flags=flags, **arguments)

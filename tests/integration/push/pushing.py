"""Windows that are told apart by their minute."""

from datetime import timedelta

from harness import Profile, windows

START = int(windows.NOON.timestamp())


def write_window(folder, minute, lines=None, event="cpu", **metadata):
    lines = [f"main;minute{minute} {minute + 1}"] if lines is None else lines
    text = "".join(f"{line}\n" for line in lines)
    start = windows.NOON + timedelta(minutes=minute)
    path = windows.write_window(folder.parent, text, start, event=event, service="cart", **metadata)
    return path.rename(folder / path.name)


def write_windows(folder, count):
    return [write_window(folder, minute) for minute in range(count)]


def stacks_in(folder):
    return Profile.read(*folder.glob("*.collapsed.gz")).stacks


def minutes(requests):
    return [(int(request.query["from"]) - START) // 60 for request in requests]

"""Profiles without times, for tests of the flame graph page."""

import datetime
import struct
import zlib
from pathlib import Path

MIDNIGHT = datetime.datetime(2025, 3, 1)
CPU: dict[str, object] = {"event": "cpu", "unit": "intervals", "interval": 10_000_000}

# From the left, the callees of main take 30%, 50% and 15% of the width.
SHOP = {
    "Shop.main": 5,
    "Shop.main;Shop.load;Json.parse": 20,
    "Shop.main;Shop.load;read": 10,
    "Shop.main;Shop.price;Shop.price;Shop.price": 40,
    "Shop.main;Shop.price;Json.parse": 10,
    "Shop.main;Shop.save": 15,
}


def write_profile(
    path: Path, stacks: dict[str, int], minute: float = 0, minutes: float = 1, **metadata: object
) -> Path:
    """Writes what the agent would: gzipped stacks, with metadata in the header."""
    start, end = (MIDNIGHT + datetime.timedelta(minutes=m) for m in (minute, minute + minutes))
    times: dict[str, object] = {"start": f"{start.isoformat()}Z", "end": f"{end.isoformat()}Z"}
    fields: dict[str, object] = {
        "version": 1,
        **CPU,
        "samples": sum(stacks.values()),
        **times,
        **metadata,
    }
    text = "".join(f"{key}={value}\n" for key, value in fields.items()).encode()
    extra = b"SM" + struct.pack("<H", len(text)) + text
    body = "".join(f"{stack} {count}\n" for stack, count in stacks.items()).encode()
    header = b"\x1f\x8b\x08\x04\0\0\0\0\0\x03" + struct.pack("<H", len(extra)) + extra
    trailer = struct.pack("<II", zlib.crc32(body), len(body))
    path.write_bytes(header + zlib.compress(body, 1)[2:-4] + trailer)
    return path


def write_windows(folder: Path, windows: dict[int, dict[str, int]]) -> Path:
    folder.mkdir()
    for minute, stacks in windows.items():
        start = MIDNIGHT + datetime.timedelta(minutes=minute)
        name = f"{start:%Y%m%dT%H%M%SZ}-host-1-0a1b2c3d.cpu.collapsed.gz"
        write_profile(folder / name, stacks, minute)
    return folder

"""Writes profiles and windows as docs/formats.md describes them, without the product's help."""

import gzip
import struct
from datetime import datetime, timedelta, timezone
from pathlib import Path

from .profile import GZIP_HAS_EXTRA_FIELD

NOON = datetime(2024, 5, 4, 12, tzinfo=timezone.utc)
UNITS = {"cpu": "intervals", "wall": "intervals", "lock": "nanoseconds"}


def with_metadata(packed: bytes, metadata: dict[str, object]) -> bytes:
    """`packed` is what gzip.compress() gives."""
    lines = "".join(f"{key}={value}\n" for key, value in metadata.items()).encode()
    extra = struct.pack("<H2sH", len(lines) + 4, b"SM", len(lines)) + lines
    return packed[:3] + bytes([GZIP_HAS_EXTRA_FIELD]) + packed[4:10] + extra + packed[10:]


def write_window(
    folder: Path,
    stacks: str | bytes,
    start: datetime = NOON,
    seconds: float = 60,
    event: str = "cpu",
    instance: int = 1,
    **metadata: object,
) -> Path:
    """`stacks` is text, or what gzip.compress() made of it."""
    header = {
        "version": 1,
        "event": event,
        "unit": UNITS.get(event, "bytes"),
        "interval": 10_000_000 if event in UNITS else 524_288,
        "start": f"{start:%FT%TZ}",
        "end": f"{start + timedelta(seconds=seconds):%FT%T.%fZ}",
        "instance": f"{instance:016x}",
        **metadata,
    }
    packed = gzip.compress(stacks.encode()) if isinstance(stacks, str) else stacks
    folder.mkdir(exist_ok=True)
    path = folder / f"{start:%Y%m%dT%H%M%SZ}-host-1-{instance:016x}.{event}.collapsed.gz"
    path.write_bytes(with_metadata(packed, header))
    return path

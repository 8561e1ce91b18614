"""A window with some of everything, for the formats that hold every event."""

from typing import Any

from .logs import JOINED, Log

TRACE = 0xF00D
MONITOR = "shop/Main.main:3_[0];shop/Cart.add:7_[j];shop/Cart"
PARK = "shop/Main.main:3_[0];jdk/internal/misc/Unsafe.park;java/util/concurrent/Semaphore$Sync"
NATIVE = (
    "shop/Main.main:3_[0];shop/Zip.read:9_[1];shop/Zip.fill:12_[i];Zip::fill;inflate;vfs_read_[k]"
)


def shop(start: float = 0, instance: int = 1, cpu: bool = True, **metadata: Any) -> Log:
    """Its totals: 9 cpu and 5,003 wall intervals, 7,168 bytes allocated, 2,048 live and 512 native,
    300 ms for a monitor and 200 ms parked, 40 ms of collections and 5 ms of another pause."""
    log = Log(start, instance=instance, host="web1", pid="7", service="cart", **metadata)
    context: dict[str, Any] = {"trace": TRACE, "labels": "[endpoint=/é]"}
    log.wait("wall", start + 0.5, start + 50.5, "shop/Pool.take:4", thread="idle", state="parked")
    log.row("wall", start + 1, "shop/Main.main:3", 3, state="running", **context)
    if cpu:
        log.row("cpu", start + 1, "shop/Main.main:3_[0];shop/Cart.price:21_[j]", 3, **context)
        log.row("cpu", start + 2, NATIVE, 1, thread="io ☃")
        log.row("cpu", start + 3, "[truncated];shop/Deep.go:5_[j]", 5, duration=1, flags=JOINED)
    log.row("alloc", start + 4, "shop/Main.main:3;shop/Cart.add:8;byte[]", 4096, **context)
    log.row("alloc", start + 5, "shop/Main.main:3;shop/Cart.copy:9;shop/Item[][]", 3072)
    log.row("live", start - 5, "shop/Main.main:3;shop/Cart.add:8;shop/Item", 2048)
    log.row("nativemem", start + 5, "shop/Main.main:3;malloc", 512)
    log.wait("lock", start + 6, start + 6.3, MONITOR, peer="idle", **context)
    log.wait("lock", start + 7, start + 7.2, PARK)
    log.wait("holder", start + 6, start + 6.1, "shop/Pool.take:4", thread="idle", peer="main")
    log.wait("pause", start + 8, start + 8.04, "G1CollectForAllocation", thread="")
    log.wait("pause", start + 9, start + 9.005, "ThreadDump", thread="")
    return log.request(TRACE, "GET /cart", start + 0.9, start + 6.5).reading(start + 1, 0.5)

"""Times `sampler merge` on a day of windows against zcat, and shows its memory.

Run with: PYTHONPATH=tests python3 -m bench.merge [PROFILE]
"""

import argparse
import os
import random
import subprocess
import tempfile
from datetime import timedelta
from pathlib import Path

from harness import SAMPLER
from harness.windows import NOON, write_window

from .report import print_table, progress, verdict, with_spread

DISTINCT_WINDOWS = 24


def invented_stacks(count: int, generator: random.Random) -> list[str]:
    """Each shares most of its 60 frames with an earlier one, as a compiler's do."""
    names = [f"com/example/compiler/phase/Visitor{n // 20}.visitNode{n}" for n in range(4000)]
    stacks = [generator.choices(names, k=60)]
    for _ in range(count - 1):
        own = generator.randint(1, 25)
        stacks.append(generator.choice(stacks)[:-own] + generator.choices(names, k=own))
    return [";".join(stack) for stack in stacks]


def packed_window(stacks: list[str], folder: Path) -> bytes:
    """Compresses as the agent does, and takes the metadata out again."""
    path = folder / "window.collapsed.gz"
    text = "".join(f"{stack} 1\n" for stack in stacks)
    subprocess.run([SAMPLER, "merge", "-", "-o", path], input=text, text=True, check=True)
    packed = path.read_bytes()
    path.unlink()
    return packed[:10] + packed[12 + int.from_bytes(packed[10:12], "little") :]


def measure(command: list[str]) -> tuple[float, float]:
    """Returns CPU seconds and peak MiB, by `time`: our own child would start at our size."""
    timed = ["/usr/bin/time", "--format", "%U %S %M", *command]
    with open(os.devnull, "wb") as nowhere:
        result = subprocess.run(timed, stdout=nowhere, stderr=subprocess.PIPE, check=True)
    user, system, kibibytes = map(float, result.stderr.splitlines()[-1].split())
    return user + system, kibibytes / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("profile", nargs="?", help="draw the stacks from this profile")
    parser.add_argument("--windows", type=int, default=1440)
    parser.add_argument("--stacks", type=int, default=2000, help="in each window")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()

    generator = random.Random(1)
    if arguments.profile:
        text = subprocess.check_output([SAMPLER, "merge", arguments.profile], text=True)
        pool = [line.rsplit(" ", 1)[0] for line in text.splitlines()]
    else:
        pool = invented_stacks(20 * arguments.stacks, generator)

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        progress(f"Writing {arguments.windows} windows")
        packed = [
            packed_window(generator.choices(pool, k=arguments.stacks), folder)
            for _ in range(DISTINCT_WINDOWS)
        ]
        files = [
            str(write_window(folder, packed[n % len(packed)], NOON + timedelta(minutes=n)))
            for n in range(arguments.windows)
        ]
        rounds = [
            (measure(["zcat", *files]), measure([str(SAMPLER), "merge", name]))
            for _ in range(arguments.rounds)
        ]
        _, tenth_memory = measure([str(SAMPLER), "merge", *files[: max(1, len(files) // 10)]])

    ratios = [merge[0] / zcat[0] for zcat, merge in rounds]
    print_table(
        f"{arguments.windows} windows of {arguments.stacks} stacks, drawn from {len(pool)}",
        ["Measure", "Result"],
        [
            ["zcat, CPU", with_spread([zcat[0] for zcat, _ in rounds], " s")],
            ["merge, CPU", with_spread([merge[0] for _, merge in rounds], " s")],
            ["Ratio", f"{with_spread(ratios)}; {verdict('at most 2', max(ratios) <= 2)}"],
            ["merge, peak memory", with_spread([merge[1] for _, merge in rounds], " MiB")],
            ["The same for a tenth of the windows", with_spread([tenth_memory], " MiB")],
        ],
    )


if __name__ == "__main__":
    main()

"""Prints how many tests passed, failed and were skipped in the given JUnit XML reports."""

import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree


def outcome(case: ElementTree.Element) -> str:
    if case.find("failure") is not None or case.find("error") is not None:
        return "failed"
    skipped = case.find("skipped")
    if skipped is None:
        return "passed"
    # CTest also calls a test skipped when it cannot find its program.
    return "failed" if "Unable to find" in skipped.get("message", "") else "skipped"


def main(reports: list[Path]) -> int:
    counts: Counter[str] = Counter()
    for report in reports:
        if report.exists():
            counts.update(map(outcome, ElementTree.parse(report).iter("testcase")))
        else:
            print(f"{report} is missing: its runner did not finish")
            counts["failed"] += 1
    print(", ".join(f"{counts[name]} {name}" for name in ("passed", "failed", "skipped")))
    return 1 if counts["failed"] else 0


if __name__ == "__main__":
    sys.exit(main([Path(argument) for argument in sys.argv[1:]]))

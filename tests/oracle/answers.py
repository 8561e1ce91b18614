"""The right stacks for hand-written programs, shared by the tests and `make accuracy`."""

import re

from harness import Profile, Stack

DEOPTIMISED_FLAGS = [
    "-Xbatch",
    "-XX:CompileCommand=quiet",
    "-XX:CompileCommand=dontinline,Deoptimised::hold",
]
DEOPTIMISED_STACK = "^" + ";".join(
    f"Deoptimised.{method}" for method in ("main", "outer", "middle", "inner", "hold", "burn")
)

VIRTUAL_STACK = ";".join(
    ["Virtual.request", *["Virtual.layer"] * 61, "Virtual.work", "Virtual.burn"]
)

CHURN_CALLERS = ("Churn.runEven", "Churn.runOdd")


def _doomed_frame(stack: Stack) -> tuple[int, str] | None:
    """The parity of the class that must be running, and the frame in its place."""
    calls = zip(stack, stack[1:])
    return next(((CHURN_CALLERS.index(a), b) for a, b in calls if a in CHURN_CALLERS), None)


def churn_callees(profile: Profile) -> Profile:
    """The samples in doomed classes, however they are named, without the JVM's own work there."""

    def is_in_doomed_class(stack: Stack) -> bool:
        found = _doomed_frame(stack)
        return found is not None and bool(
            re.search(r"\.run$|unknown|jmethod|stale|jvmti", found[1])
        )

    return profile.having(is_in_doomed_class)


def names_its_doomed_class(stack: Stack) -> bool:
    found = _doomed_frame(stack)
    match = found and re.fullmatch(r"Churn\$Doomed(\d{7})\.run", found[1])
    return bool(found and match and int(match[1]) % 2 == found[0])

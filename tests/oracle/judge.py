"""Finds the stacks in a profile that a generated program cannot have had."""

import itertools
import re

from harness import Profile, Stack

from .frames import Frame, java_frame, parse
from .generator import JNI, RECURSION_DEPTH, Program

# The JVM makes these calls by itself, from any line.
LINKING = re.compile(
    r"java/lang/ClassLoader\.(loadClass|checkPackageAccess|addClass)|.*\.<clinit>"
    r"|java/lang/invoke/MethodHandleNatives\..*|.*/Launcher\$AppClassLoader\.loadClass"
)
# The Java frames above the root of the graph.
TRUE_ROOT = re.compile(
    r"(CallGraph\.main;"
    r"|(java/lang/Thread\.run|.*ForkJoinWorkerThread\.run|jdk/internal/vm/Continuation\.enter\w*"
    r"|java/lang/VirtualThread[^;]*\.run);((java|jdk)/[^;]*;)*"
    r"CallGraph\$\$Lambda[^;]*\.run;CallGraph\.lambda;)"
    r"CallGraph\.drive;"
)
JNI_FUNCTION = "Java_CallGraph_throughC"
HIDDEN_FRAME_LINES = 1_000_000  # JDK 8 makes up lines from here on for frames that have none


def false_stacks(program: Program, profile: Profile) -> list[str]:
    """Describes each. The profile must have been taken with `lines,ann`."""
    faults = ((_fault(program, stack), stack) for stack in profile.stacks)
    return [f"{fault}: {';'.join(stack)}" for fault, stack in faults if fault]


def _fault(program: Program, stack: Stack) -> str | None:
    frames = parse(stack)
    generated = [index for index, frame in enumerate(frames) if frame.name in program.methods]
    if not generated:
        return None
    # Only what lies under the last gap is known to hang together.
    gaps = [i for i, frame in enumerate(frames) if frame.name.startswith("[incomplete:")]
    above = frames[: generated[0]]
    if not gaps and not (
        TRUE_ROOT.fullmatch(_java_names(above)) and frames[generated[0]].name == "N0.step"
    ):
        return "false root"
    # Where the thread was interrupted, the compiler's records may name another branch or line of
    # the same compiled method: a true path in the graph, but not one to count recursion on.
    called = max(i for i, frame in enumerate(frames) if frame.is_java and "_[i]" not in stack[i])
    for index, following in zip(generated, [*generated[1:], len(frames)]):
        if not any(index < gap < following for gap in gaps):
            callee = frames[following] if following < len(frames) else None
            fault = _call_fault(program, frames[index], frames[index + 1 : following], callee)
            if fault and not (index >= called and _calls_anywhere(program, frames[index], callee)):
                return fault
    return None if gaps else _recursion_fault([frames[i].name for i in generated if i <= called])


def _calls_anywhere(program: Program, caller: Frame, callee: Frame | None) -> bool:
    lines = program.methods[caller.name]
    if callee is None or caller.line not in lines:
        return False
    return any(callee.name in line.callees for line in lines.values())


def _call_fault(
    program: Program, caller: Frame, between: list[Frame], callee: Frame | None
) -> str | None:
    java_between = [frame for frame in between if frame.is_java]
    if caller.line is None:
        return f"{caller} has no line" if callee or java_between else None
    line = program.methods[caller.name].get(caller.line)
    if line is None:
        return f"{caller} is not a line of that method"
    if callee is None:
        name = java_between[0].name if java_between else None
        possible = name is None or re.fullmatch(line.outside, name) or LINKING.fullmatch(name)
        return None if possible else f"{caller} does not call {name}"
    if callee.name not in line.callees:
        return f"{caller} does not call {callee.name}"
    if not re.fullmatch(line.route, _java_names(between)):
        return f"wrong frames between {caller} and {callee.name}"
    if line.route == JNI and [frame.name for frame in between].count(JNI_FUNCTION) != 1:
        return f"{JNI_FUNCTION} is not once between {caller} and {callee.name}"
    return None


def _recursion_fault(names: list[str]) -> str | None:
    """Edges alone would not show a lost or doubled frame of a recursion."""
    runs = [(name, len(list(group))) for name, group in itertools.groupby(names)]
    for position, (name, depth) in enumerate(runs, 1):
        still_descending = position == len(runs) and depth < RECURSION_DEPTH
        if name.endswith(".recurse") and depth != RECURSION_DEPTH and not still_descending:
            return f"{name} is {depth} deep"
    return None


def _java_names(frames: list[Frame]) -> str:
    return "".join(f"{frame.name};" for frame in frames if frame.is_java)


def unlike_printed_traces(stdout: str, profile: Profile, root: str | None = None) -> list[str]:
    """The stacks sampled in CallGraph.holdStill that are none of the traces that it printed.

    With `root`, the frames above that method are not compared.
    """
    printed = {
        _comparable([_printed_frame(word) for word in reversed(line.split()[1:])], root)
        for line in stdout.splitlines()
    }
    held = profile.having("CallGraph.holdStill*").without("[incomplete:*]")
    sampled = {_comparable(parse(stack), root) for stack in held.stacks}
    return sorted(sampled - printed)


def _printed_frame(word: str) -> Frame:
    name, line = word.rsplit(":", 1)
    owner, method = name.rsplit(".", 1)
    return java_frame(
        f"{owner.replace('.', '/')}.{method}", 0 if int(line) >= HIDDEN_FRAME_LINES else int(line)
    )


def _comparable(frames: list[Frame], root: str | None) -> str:
    """The callers of holdStill, without the addresses and counters of generated classes."""
    java = [frame for frame in frames if frame.is_java]
    names = [frame.name for frame in java]
    callers = java[names.index(root) if root in names else 0 : names.index("CallGraph.holdStill")]
    text = ";".join(map(str, callers))
    return re.sub(r"(\$\$Lambda|LambdaForm\$[A-Z]+|GeneratedMethodAccessor)[^;]*\.", r"\1.", text)

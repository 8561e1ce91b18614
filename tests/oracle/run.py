"""Runs a generated program under the agent."""

from typing import Any

from harness import Java, Result, compile_java, program_classes

from .generator import Program

CPU_OPTIONS = "interval=1ms,lines,ann"
# CPU timers fire only on the kernel's tick. Wall-clock sampling walks many more stacks.
WALL_OPTIONS = "event=wall,wall=200us,lines,ann"
# Left to inline all it can, C2 hardly finishes a method within a short run.
QUICK_COMPILATION = "-XX:MaxInlineLevel=3"


def run_program(
    java: Java,
    program: Program,
    seconds: float,
    threads: str = "platform",
    hold: bool = False,
    options: str = WALL_OPTIONS,
    **arguments: Any,
) -> Result:
    source = java.folder / "Generated.java"
    source.write_text(program.text())
    classes = compile_java([source], [program_classes("CallGraph")])
    native_access = ["--enable-native-access=ALL-UNNAMED"] if java.jvm.version >= 22 else []
    flags = [QUICK_COMPILATION, *native_access, *arguments.pop("flags", [])]
    return java.run(
        "CallGraph",
        java.library("call_graph.c"),
        seconds,
        threads,
        "hold" if hold else "run",
        options=options,
        flags=flags,
        classpath=[classes],
        **arguments,
    )

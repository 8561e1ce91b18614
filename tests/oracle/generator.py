"""Writes a random Java program, and records what each of its lines can call.

The program is layers of classes N0, N1, ... Each has a method `run`, which calls into the next
layer in a few ways chosen by the seed, one call a line. tests/programs/stacks/CallGraph.java
drives it.
"""

import random
from dataclasses import dataclass, field

LAYERS = 9
LAYER_WIDTH = 5
RECURSION_DEPTH = 6

# Regular expressions for the Java frames, each followed by ";", that lie between a caller and its
# callee without being generated.
DIRECT = ""
LAMBDA = r"N\d+\$\$Lambda[^;]*\.step;"
HANDLE = r"(java/lang/invoke/[^;]*;)+"
REFLECTION = (
    r"java/lang/reflect/Method\.invoke;((sun|jdk/internal)/reflect/[^;]*;|java/lang/invoke/[^;]*;)+"
)
JNI = r"CallGraph\.throughC;"

# The first frame of what a line may call outside the generated classes.
NOTHING = "(?!)"
INVOKE = r"java/lang/invoke/.*"
THROWING = r".*(Failure|Exception)\.<init>"

WIDE_PARAMETERS = ", ".join(f"long a{i}, double b{i}" for i in range(9))
WIDE_ARGUMENTS = ", ".join(["x, 1.5"] * 9)


@dataclass(frozen=True)
class Line:
    code: str
    callees: tuple[str, ...] = ()
    route: str = DIRECT
    outside: str = NOTHING


@dataclass
class Program:
    source: list[str] = field(default_factory=list)
    # What each line of each method can call. A lambda shares its line with the enclosing method.
    methods: dict[str, dict[int, Line]] = field(default_factory=dict)

    def text(self) -> str:
        return "".join(f"{line}\n" for line in self.source)


def generate(seed: int) -> Program:
    program, dice = Program(), random.Random(seed)
    names = (f"N{number}" for number in range(1 + LAYERS * LAYER_WIDTH))
    layers = [[next(names)], *([next(names) for _ in range(LAYER_WIDTH)] for _ in range(LAYERS))]
    layers.append([])
    for layer, below in zip(layers, layers[1:]):
        for name in layer:
            _NodeWriter(program, dice, name, below).write()
    return program


class _NodeWriter:
    def __init__(self, program: Program, dice: random.Random, name: str, below: list[str]):
        self.program, self.dice, self.name, self.below = program, dice, name, below
        self.constants: list[str] = []
        self.lambda_target = dice.choice(below) if below else ""

    def write(self) -> None:
        run = (f"{self.name}.run",)
        self._text(f"class {self.name}Made {{", "    int value;")
        construct = [Line(f"value = {self.name}.run(x);", run)]
        self._method("<init>", f"{self.name}Made(int x)", construct, owner=f"{self.name}Made")
        self._text("}", f"class {self.name} extends CallGraph.Node {{")
        self._method("step", "public int step(int x)", [Line("return run(x) + 1;", run)])
        self._method(
            "wide",
            f"static int wide({WIDE_PARAMETERS})",
            [Line("return run((int)a8) + (int)b8;", run)],
        )
        self._method(
            "recurse",
            "static int recurse(int x, int depth)",
            [
                Line("if (depth > 1) return recurse(x, depth - 1) + 1;", (f"{self.name}.recurse",)),
                Line("return run(x);", run),
            ],
        )
        lock = "synchronized " if self.dice.random() < 0.15 else ""
        self._method("run", f"static {lock}int run(int x)", self._body())
        self._text(*self.constants, "}")

    def _text(self, *lines: str) -> None:
        self.program.source += lines

    def _method(self, name: str, signature: str, body: list[Line], owner: str = "") -> None:
        methods, owner = self.program.methods, owner or self.name
        entry = r"java/lang/Object\.<init>" if name == "<init>" else NOTHING
        indented = [(Line(f"{signature} throws Throwable {{", outside=entry), 1)]
        indented += [*((line, 2) for line in body), (Line("}"), 1)]
        for line, indent in indented:
            self._text("    " * indent + line.code)
            number = len(self.program.source)
            methods.setdefault(f"{owner}.{name}", {})[number] = line
            if line.route == LAMBDA:
                inside = Line(line.code, (f"{self.lambda_target}.run",))
                methods.setdefault(f"{self.name}.lambda", {})[number] = inside

    def _constant(self, kind: str, value: str, final: bool = True) -> str:
        name = f"C{len(self.constants)}"
        self.constants.append(f"    static {'final ' if final else ''}{kind} {name} = {value};")
        return name

    def _body(self) -> list[Line]:
        body = [Line("x = x * 1664525 + 1013904223;"), self._chore()]
        if not self.below:
            return [
                *body,
                Line("CallGraph.atBottom(x);", outside=r"CallGraph\.atBottom"),
                Line("return x;"),
            ]
        calls = [
            self._call()
            for _ in range(self.dice.choice([1, 2, 3, 4] if self.name != "N0" else [8]))
        ]
        body.append(Line(f"switch ((x >>> 16) % {len(calls)}) {{"))
        for case, call in enumerate(calls):
            body += [Line(f"case {case}:"), call, Line("break;")]
        return [*body, Line("}"), self._rare_call(), Line("return x;")]

    def _chore(self) -> Line:
        """Something other than a call to the next layer."""
        rarely = "if ((x >>> 24) == 7)"
        assumption = f"CallGraph.ASSUMPTION{self.dice.randrange(3)}"
        return self.dice.choice(
            [
                Line("x ^= x >>> 11;"),
                Line("CallGraph.sink = new int[x >>> 26];"),
                Line(
                    "System.arraycopy(CallGraph.OBJECTS, 1, CallGraph.OBJECTS, 0, x >>> 27);",
                    outside=r"java/lang/System\.arraycopy",
                ),
                Line(f"x += (int){assumption}.invokeExact();", outside=INVOKE),
                Line(f"x -= (int){assumption}.invokeExact();", outside=INVOKE),
                Line(f"{rarely} throw CallGraph.FAILURE;"),
                Line(f"{rarely} throw new CallGraph.Failure();", outside=THROWING),
                Line("x += 1000 / (x >>> 23);", outside=THROWING),
                Line("x += CallGraph.NUMBERS[(x >>> 8) % 257];", outside=THROWING),
            ]
        )

    def _rare_call(self) -> Line:
        """Compiled code leaves these out until they happen, and then deoptimises."""
        node, phase = self.dice.choice(self.below), self.dice.randrange(1, 7)
        code = self.dice.choice(
            [
                f"if (CallGraph.phase == {phase} && x % 9 == 0) x = {node}.run(x);",
                f"if ((x >>> 12) == 1) for (int i = 0; i < 3000; i++) x += {node}.run(i);",
            ]
        )
        return Line(code, (f"{node}.run",))

    def _call(self) -> Line:
        node = self.dice.choice(self.below)
        run = (f"{node}.run",)
        makers = [
            lambda: Line(f"x = {node}.run(x);", run),
            lambda: Line(f"x = {node}.run(x) + 3;", run),
            lambda: Line(f"x = {node}.wide({WIDE_ARGUMENTS});", (f"{node}.wide",)),
            lambda: Line(f"x = new {node}Made(x).value;", (f"{node}Made.<init>",)),
            lambda: Line(f"x = {node}.recurse(x, {RECURSION_DEPTH});", (f"{node}.recurse",)),
            lambda: Line(f"synchronized ({self.name}.class) {{ x = {node}.run(x); }}", run),
            lambda: Line(
                f"try {{ x = {node}.run(x); }} catch (RuntimeException e) {{ x++; }}", run
            ),
            lambda: Line(
                f"x = CallGraph.throughC({node}.class, x);", run, JNI, r"CallGraph\.throughC"
            ),
            lambda: self._dispatch("CallGraph.Node"),
            lambda: self._dispatch("CallGraph.Step"),
            lambda: self._through_handle(node),
            lambda: self._through_reflection(node),
            self._through_lambda,
        ]
        return self.dice.choice(makers)()

    def _dispatch(self, kind: str) -> Line:
        nodes = self.dice.sample(self.below, self.dice.choice([1, 2, 4]))
        table = self._constant(f"{kind}[]", "{" + ", ".join(f"new {n}()" for n in nodes) + "}")
        code = f"x = {table}[(x >>> 20) % {len(nodes)}].step(x);"
        return Line(code, tuple(f"{node}.step" for node in nodes))

    def _through_handle(self, node: str) -> Line:
        final = self.dice.random() < 0.5
        handle = self._constant(
            "java.lang.invoke.MethodHandle", f"CallGraph.handle({node}.class)", final
        )
        return Line(f"x = (int){handle}.invokeExact(x);", (f"{node}.run",), HANDLE, INVOKE)

    def _through_reflection(self, node: str) -> Line:
        method = self._constant("java.lang.reflect.Method", f"CallGraph.method({node}.class)")
        outside = r"java/lang/(reflect/Method\.invoke|Integer\.(valueOf|intValue))"
        return Line(
            f"x = (Integer){method}.invoke(null, x);", (f"{node}.run",), REFLECTION, outside
        )

    def _through_lambda(self) -> Line:
        code = (
            f"{{ int k = x; x = ((CallGraph.Step)y -> {self.lambda_target}.run(y + k)).step(x); }}"
        )
        return Line(code, (f"{self.name}.lambda",), LAMBDA, rf"{INVOKE}|N\d+\$\$Lambda.*")

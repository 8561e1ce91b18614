"""The portable back end on Zero, OpenJ9 and ordinary HotSpot, and OpenJ9's asynchronous one."""

import os
import re
import signal

import pytest

from attaching import finish_recording, recording
from harness import ANY_KIND, HOTSPOT, OPENJ9, ZERO, Profile, every_jvm, one_jvm
from harness import compile_java, program_classes
from harness.marks import JvmChoice

HANG_WARNING = r"(\[sampler\] warning: [^\n]*can hang the JVM[^\n]*\n)?"
JNI_CHECK_NOTICE = r"(JVMJNCK001I [^\n]*\n)?"
SANDWICH = "Sandwich.main;Sandwich.outer;...;Sandwich.callback;Sandwich.inner"
NATIVE_LEAF = "Java_Sandwich_inner;c_vla;c_leaf$"


def configuration(kind, backend):
    jvms = JvmChoice(kinds=(kind,)).jvms()
    missing = pytest.mark.skipif(not jvms, reason=f"needs {kind} in SAMPLER_TEST_JVMS")
    return pytest.param(jvms[0] if jvms else None, backend, id=f"{kind}-{backend}", marks=missing)


FORCED = configuration(HOTSPOT, "portable")
ON_OPENJ9 = [configuration(OPENJ9, "auto"), configuration(OPENJ9, "openj9")]
everywhere = pytest.mark.parametrize(
    "jvm, backend", [FORCED, configuration(ZERO, "auto"), *ON_OPENJ9]
)
with_compilers = pytest.mark.parametrize("jvm, backend", [FORCED, *ON_OPENJ9])


def run(java, backend, program, *args, options="interval=2ms", flags=(), **arguments):
    """Also checks that nothing is printed, but for the one warning."""
    if java.jvm.kind == OPENJ9:
        flags = ["-Xdump:none", "-Dcom.ibm.tools.attach.enable=no", *flags]
    if java.jvm.version >= 22:
        flags = ["--enable-native-access=ALL-UNNAMED", *flags]
    stderr = JNI_CHECK_NOTICE + (HANG_WARNING if backend == "openj9" else "")
    options = f"backend={backend},{options}"
    return java.run(program, *args, options=options, flags=flags, stderr=stderr, **arguments)


def assert_sandwich(profile):
    profile.having("c_leaf").assert_share(f"^{SANDWICH};{NATIVE_LEAF}", 0.8)
    misplaced = profile.having("Java_Sandwich_inner").without("Sandwich.inner;Java_Sandwich_inner")
    assert misplaced.total == misplaced.incomplete().total


@every_jvm(kinds=ANY_KIND)
def test_native_leaf_is_under_its_java_callers(java):
    backend = "portable" if java.jvm.kind == HOTSPOT else "auto"
    profile = run(java, backend, "Sandwich", java.library("sandwich.c"), 0.5).profile
    assert_sandwich(profile)
    assert profile.metadata["backend"] == "portable"
    assert "safepoint" in profile.metadata["bias"]
    if java.jvm.kind == ZERO:
        profile.having("c_leaf").assert_share("Java_Sandwich_outer;c_upcall;Sandwich.callback", 0.8)


@pytest.mark.parametrize("jvm, backend", [configuration(ZERO, "auto"), FORCED])
def test_bias_is_in_the_log_and_the_flame_graph(java, backend, tmp_path):
    java.run("Split", 0.1, agent=f"backend={backend},log=agent.log,file=flame.html")
    assert "biased towards safepoints" in (tmp_path / "agent.log").read_text()
    assert "biased towards safepoints" in (tmp_path / "flame.html").read_text()


@pytest.mark.parametrize("layout, reason", [("unknown", "_osthread"), ("wrong", "differs")])
def test_strange_hotspot_falls_back_and_says_so(java, layout, reason):
    flags = [f"-agentpath:{java.library('strange_layout.c')}={layout}"]
    warning = rf"\[sampler\] warning: .*{reason}.*portable back end.*safepoints\n"
    arguments = (java.library("sandwich.c"), 0.5)
    result = java.run("Sandwich", *arguments, options="interval=2ms", flags=flags, stderr=warning)
    assert_sandwich(result.profile)
    assert result.profile.metadata["backend"] == "portable"


@pytest.mark.parametrize(
    "jvm, backend", [configuration(ZERO, "hotspot"), configuration(HOTSPOT, "openj9")]
)
def test_back_end_for_another_jvm_is_refused(java, backend):
    message = rf"\[sampler\] error: backend={backend} .*runs unprofiled\n"
    java.run("Hello", agent=f"backend={backend}", stdout="hello\n", stderr=message)


@pytest.mark.parametrize("jvm, backend", [FORCED, *ON_OPENJ9])
def test_registered_native_method_is_recognised(java, backend):
    profile = run(java, backend, "Alternate", java.library("alternate.c"), 0.4, "steady").profile
    profile.having("c_left").assert_share("Alternate.left;Alternate.work;c_work;c_left$", 0.8)


@with_compilers
def test_native_frames_are_not_given_to_the_next_caller(java, backend):
    profile = run(java, backend, "Alternate", java.library("alternate.c"), 0.8).profile
    unmarked = profile.having("c_work").without("[incomplete:*]")
    swapped = unmarked.count("*.left;...;c_right") + unmarked.count("*.right;...;c_left")
    assert swapped <= 0.15 * profile.count("c_work")
    assert profile.count("c_work") > 100


@everywhere
def test_lines_and_kinds(java, backend):
    options = "interval=2ms,lines,ann"
    profile = run(java, backend, "Deep", 20, 0.5, options=options).profile.having("Deep.burn*")
    kinds = {ZERO: r"_\[0\]", OPENJ9: r"_\[[0ji]\]" if backend == "auto" else r"(_\[0\])?"}
    recursion = re.compile(r"Deep\.down:18" + kinds.get(java.jvm.kind, ""))
    profile.assert_share(lambda stack: sum(bool(recursion.fullmatch(f)) for f in stack) == 21, 0.9)


@everywhere
def test_depth_limit_is_marked(java, backend):
    profile = run(java, backend, "Deep", 500, 0.3, options="interval=2ms,jstackdepth=50").profile
    profile.having("Deep.burn").assert_share("^[truncated];Deep.down", 0.9)


@with_compilers
def test_unloaded_classes_keep_their_own_names(java, backend):
    profile = run(java, backend, "Churn", 6000, "distinct", options="interval=1ms,lines").profile
    calls = [
        match.groups()
        for stack in profile.stacks
        if (match := re.search(r"run(Odd|Even):\d+;Churn\$Doomed(\d+)", ";".join(stack)))
    ]
    assert len(calls) > 3
    assert all((int(number) % 2 == 1) == (caller == "Odd") for caller, number in calls)


VICTIM = """public class Victim {
    static volatile long sink;

    public static void outer(String[] args) throws Exception {
        java.util.function.BooleanSupplier remains =
            Redefine.redefineThenCountDown(args[1], args[2]);
        while (remains.getAsBoolean()) inner();
    }

    static void inner() { for (long i = 0; i < 20000; i++) sink = sink * 31 + i; }
}
"""


@with_compilers
def test_class_is_redefined_while_it_runs(java, backend, tmp_path):
    def compiled(text):
        (tmp_path / "Victim.java").write_text(text)
        return compile_java([tmp_path / "Victim.java"], [program_classes("Redefine")])

    old, new = compiled(VICTIM), compiled("\n" * 100 + VICTIM.replace("31", "37"))
    arguments = (java.library("redefine.c"), new / "Victim.class", 0.4)
    result = run(java, backend, "Redefine", *arguments, options="lines", classpath=[old])
    result.profile.having("Victim.inner*").assert_share(
        "^Redefine.main:*;...;Victim.inner:110", 0.9
    )


@with_compilers
def test_threads_that_come_and_go_leave_nothing(java, backend):
    result = run(java, backend, "Turnover", 50, 20, 100_000, options="interval=1ms,wall=5ms")
    assert result.figures["mappings"] < 400
    assert result.figures["intruders"] == 0
    assert result.profile.count("Turnover.wave") > 0


@with_compilers
def test_more_busy_threads_than_cores(java, backend):
    profile = run(java, backend, "Turnover", 1, 8, 30_000_000).profile
    assert profile.count("Turnover.work") > profile.count("[incomplete:*]"), profile


@every_jvm(since=21, kinds=(HOTSPOT, OPENJ9))
def test_virtual_threads_show_their_own_frames(java):
    profile = run(java, "portable", "Virtual", 1.5, options="interval=2ms,threads").profile
    burning = profile.having("Virtual.burn")
    assert burning.total > 20
    burning.assert_share("^[request-* virtual];...;Virtual.request;Virtual.layer", 0.9)


@everywhere
def test_wall_time_shows_where_threads_wait(java, backend):
    result = run(java, backend, "Idlers", options="event=wall,wall=10ms")
    for method, state in ("sleep", "sleeping"), ("await", "waiting"), ("park", "parked"):
        credited = result.profile.count(f"Idlers.{method};...;[{state}]$") * 10e6
        assert credited == pytest.approx(result.figures[method], rel=0.35), result.profile


@with_compilers
def test_allocations_have_their_callers(java, backend):
    result = run(java, backend, "Allocations", options="event=alloc,alloc=32k", flags=["-Xmx300m"])
    credited = result.profile.count("Allocations.small;Allocations$Small$")
    assert credited == pytest.approx(result.figures["small"], rel=0.25), result.profile


@everywhere
def test_jni_checks_find_nothing(java, backend):
    result = run(java, backend, "Turnover", 2, 4, 1_000_000, flags=["-Xcheck:jni"])
    assert result.stdout.startswith("mappings=") and result.stdout.count("\n") == 1
    assert result.profile.count("Turnover.*") > 0


@everywhere
def test_record_attaches(java, backend, tmp_path):
    # In OpenJ9's common folder, attaching would wake every one of its JVMs.
    process = java.start("Spinner", flags=[f"-Dcom.ibm.tools.attach.directory={tmp_path}/attach"])
    process.wait_for_output("ready")
    with recording(
        process.pid, tmp_path / "app.collapsed.gz", "-O", f"backend={backend}"
    ) as client:
        assert ("safepoints" in finish_recording(client, signal.SIGINT)) == (backend != "openj9")
    assert Profile.read(tmp_path / "app.collapsed.gz").count("Spinner.spin") > 10
    process.finish(stdout="ready\n", stderr=None)


@everywhere
def test_continuous_mode(java, backend, tmp_path):
    options = f"backend={backend},dir=windows,loop=1s,interval=2ms,loglevel=error"
    java.run("Split", 1.2, agent=options)
    windows = sorted(tmp_path.glob("windows/*.cpu.collapsed.gz"))
    assert len(windows) > 1
    assert 450 < Profile.read(*windows).count("Split.main") < 750


@one_jvm(kinds=(ZERO,))
def test_samples_go_to_the_next_safepoint_and_no_later(java):
    profile = run(java, "auto", "Strides", 20, options="interval=4ms").profile
    profile.having("Strides.loop").assert_share("Strides.longStride", 0.7)


@one_jvm(kinds=(OPENJ9,))
def test_asynchronous_walker_is_unbiased(java):
    profile = run(java, "openj9", "Split", 4, options="interval=4ms").profile
    for method, share in ("sixty", 0.6), ("thirty", 0.3), ("ten", 0.1):
        assert profile.having("Split.mix").share(f"Split.{method}") == pytest.approx(
            share, abs=0.08
        )
    assert profile.metadata["backend"] == "openj9" and not profile.metadata.get("bias")
    assert "outside compiled Java" in profile.metadata["notice.backend_bias"]


@one_jvm(kinds=(OPENJ9,))
def test_asynchronous_walker_shows_native_leaf(java):
    assert_sandwich(run(java, "openj9", "Sandwich", java.library("sandwich.c"), 0.5).profile)


@one_jvm(kinds=(OPENJ9,))
def test_asynchronous_walker_is_refused_without_signal_handlers(java):
    message = r"\[sampler\] error: .*-Xrs.*\n"
    java.run("Hello", agent="backend=openj9", flags=["-Xrs"], stdout="hello\n", stderr=message)


@one_jvm(kinds=(OPENJ9,))
def test_asynchronous_walker_does_not_hang(java):
    """Exceptions look compiled code up under the monitor that the walker takes too."""
    for _ in range(100 if "SAMPLER_TEST_SLOW" in os.environ else 3):
        profile = run(java, "openj9", "Stubs", 1, options="interval=1ms", timeout=120).profile
        assert profile.count("Stubs.main") > 500, profile


@one_jvm(kinds=(OPENJ9,))
def test_asynchronous_walker_keeps_clear_of_class_unloading(java):
    """Unloading compiled code follows a pointer of each thread's, which the walker has tagged."""
    flags = ["-Xmx16m", "-Xgcthreads1", "-Xjit:limit={*Doomed*},count=0"]
    arguments = (java.library("bystander.c"), 100)
    # Where perf events are allowed, they give many more samples than the kernel's tick.
    options = "kernel,interval=300us,loglevel=error"
    result = run(java, "openj9", "Bystander", *arguments, options=options, flags=flags, timeout=120)
    assert result.profile.count("Bystander.descend;Bystander.stay;Java_Bystander_stay") > 100


@one_jvm(kinds=(OPENJ9,))
def test_allocations_are_recorded_by_attach_only_if_asked_for_at_the_start(java, sampler, tmp_path):
    flags = [f"-Dcom.ibm.tools.attach.directory={tmp_path}/attach"]
    process = java.start("Spinner", flags=flags)
    process.wait_for_output("ready")
    refusal = sampler("record", process.pid, "-e", "alloc", "-d", "1", status=1).stderr
    assert "only if it was started with -agentpath and the option alloc" in refusal
    process.finish(stdout="ready\n", stderr=None)

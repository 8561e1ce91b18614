"""Stacks are whole, in the places where samplers lose callers.

The margins are wide because the runs are short. `make accuracy` gives the exact figures.
"""

import subprocess
import zipfile
from pathlib import Path

import pytest

from harness import Profile, compile_java, every_jvm, javac, one_jvm, program_classes
from oracle import answers

FAST = "interval=1ms"
FLAMEGRAPH_PL = next(Path("/usr/share/perl5").glob("Devel/NYTProf/flamegraph.pl"), None)


def native_access(jvm):
    return ["--enable-native-access=ALL-UNNAMED"] if jvm.version >= 22 else []


def collector_flags(java, collector):
    flags = ["-XX:+UnlockExperimentalVMOptions", *f"-XX:+Use{collector}".split()]
    if subprocess.run([*java.jvm.command(), *flags, "-version"], capture_output=True).returncode:
        pytest.skip(f"{java.jvm.name} has no {collector}")
    return flags


def assert_whole(profile, root, at_least=0.985):
    """Needs `threads`. What the launcher and the JVM do before and after `root` is left out."""
    program = root.split(".")[0]
    work = profile.having("^[main tid=*]")
    for outside in (f"{program}.<clinit>", "sun/launcher/*", "java/lang/Shutdown.*"):
        work = work.without(f"^[main tid=*];{outside}")
    work = work.without("JavaMain")
    assert work.total > 100, profile
    rooted, unmarked = f"^[main tid=*];{root}", work.without("[incomplete:*]")
    unmarked.having(f"{program}.*").assert_share(rooted, 1)
    # The launcher makes a few more calls of its own, such as those that load classes.
    unmarked.assert_share(rooted, 0.99)
    work.assert_share(rooted, at_least)


@pytest.mark.parametrize(
    "stray", ["P.work 1", "itable stub 20", "[incomplete:unknown_frame];P.work 20"]
)
def test_a_lost_root_is_noticed(stray):
    whole = "[main tid=1];P.main;P.work 1000\n[main tid=1];P.<clinit> 500\n"
    assert_whole(Profile.parse(whole), "P.main")
    with pytest.raises(AssertionError):
        assert_whole(Profile.parse(f"{whole}[main tid=1];{stray}"), "P.main")


@pytest.mark.parametrize("interval_ms, seconds", [(10, 3), (1, 2)])
def test_samples_add_up_to_the_cpu_time_of_each_method(java, interval_ms, seconds):
    result = java.run("Split", seconds, options=f"interval={interval_ms}ms")
    spent = result.figures
    sampled = {
        method: result.profile.count(f"^Split.main;Split.{method}") * interval_ms * 1e6
        for method in spent
    }
    total = sum(spent.values())
    assert sum(sampled.values()) == pytest.approx(total, rel=0.05)
    assert sampled == pytest.approx(spent, abs=0.12 * total)


@every_jvm()
def test_stubs_keep_their_callers(java):
    assert_whole(java.profile("Stubs", 2.5, options=f"{FAST},threads"), "Stubs.main")


@every_jvm()
def test_other_intrinsics_keep_their_callers(java):
    assert_whole(java.profile("Intrinsics", 2.5, options=f"{FAST},threads"), "Intrinsics.main")


@one_jvm(prefer=25)
def test_stubs_without_wide_vectors_keep_their_callers(java):
    flags = ["-XX:+IgnoreUnrecognizedVMOptions", "-XX:UseAVX=0"]
    profile = java.profile("Stubs", 2, options=f"{FAST},threads", flags=flags, stderr=None)
    assert_whole(profile, "Stubs.main")


@one_jvm(prefer=8)
def test_dispatch_stubs_of_an_old_jdk_are_told_apart(java):
    assert_dispatch_stubs_are_told_apart(java)


@one_jvm(since=11, prefer=27)
def test_dispatch_stubs_are_told_apart(java):
    assert_dispatch_stubs_are_told_apart(java)


def assert_dispatch_stubs_are_told_apart(java):
    flags = ["-XX:-Inline"]
    profile = java.profile("Dispatch", 0.5, options="event=wall,wall=200us", flags=flags)
    for caller, stub in [("throughInterface", "itable stub"), ("throughClass", "vtable stub")]:
        profile.having(f"Dispatch.{caller};*table *").assert_share(stub, 1)


@every_jvm(since=25)
def test_an_aot_cache_changes_no_stack(java, tmp_path):
    jar, cache = tmp_path / "adapters.jar", tmp_path / "adapters.aot"
    with zipfile.ZipFile(jar, "w") as archive:
        for file in program_classes("Adapters").iterdir():
            archive.write(file, file.name)

    def run(seconds, flag, **arguments):
        flags = [flag, "-XX:CompileCommand=quiet", "-XX:CompileCommand=exclude,Adapters::add"]
        return java.run("Adapters", seconds, flags=flags, classpath=[jar], build=False, **arguments)

    run(0.1, f"-XX:AOTCacheOutput={cache}", stdout=".*", stderr=None)
    profile = run(1.5, f"-XX:AOTCache={cache}", options=f"{FAST},threads").profile
    assert_whole(profile, "Adapters.main")
    callees = profile.having("Adapters.drive;*").without("Adapters.drive;Adapters.add")
    callees.assert_share("Adapters.drive;I2C/C2I adapters$", 0.5)


def assert_whole_under(java, collector, heap="256m"):
    flags = [*collector_flags(java, collector), f"-Xmx{heap}"]
    profile = java.profile(
        "Mutator", 1, options=f"{FAST},threads", flags=flags, stdout=".*", stderr=None
    )
    assert_whole(profile, "Mutator.main", 0.97)
    assert profile.incomplete().total < 0.03 * profile.total, profile.incomplete()


@one_jvm(prefer=25)
@pytest.mark.parametrize("collector", ["SerialGC", "G1GC", "ZGC", "ShenandoahGC"])
def test_collectors_of_a_new_jdk(java, collector):
    assert_whole_under(java, collector)


@one_jvm(prefer=17)
@pytest.mark.parametrize("collector", ["ZGC", "ShenandoahGC"])
def test_collectors_without_generations(java, collector):
    assert_whole_under(java, collector)


@one_jvm(until=13)
@pytest.mark.parametrize("collector", ["ParallelGC", "ConcMarkSweepGC", "G1GC"])
def test_collectors_of_an_old_jdk(java, collector):
    assert_whole_under(java, collector)


@one_jvm(since=11, prefer=11)
def test_no_collector(java):
    assert_whole_under(java, "EpsilonGC", heap="4g")


@every_jvm(since=21)
@pytest.mark.parametrize("collector", ["G1GC", "ParallelGC", "SerialGC", "ZGC"])
def test_virtual_threads_show_their_frozen_frames(java, collector):
    flags = [*collector_flags(java, collector), "-Xmx128m"]
    profile = java.profile("Virtual", 1.5, "garbage", options=FAST, flags=flags)
    burning = profile.having("Virtual.burn")
    burning.without("[incomplete:*]").assert_share(answers.VIRTUAL_STACK, 1)
    burning.assert_share(answers.VIRTUAL_STACK, 0.9)


@one_jvm(since=21)
def test_virtual_threads_go_by_their_own_names(java):
    profile = java.profile("Virtual", 1, options=f"{FAST},threads").having("Virtual.burn")
    profile.assert_share("^[request-*]", 0.9)
    assert len({stack[0] for stack in profile.stacks}) > 8


@every_jvm()
def test_a_deoptimised_frame_keeps_its_inlined_callers(java):
    flags = answers.DEOPTIMISED_FLAGS
    profile = java.profile("Deoptimised", 0.5, options=f"{FAST},ann", flags=flags)
    burning = profile.having("Deoptimised.burn*")
    burning.assert_share(answers.DEOPTIMISED_STACK.replace(";", "_*;") + "_*", 1)
    burning.assert_share("Deoptimised.middle_[i]", 0.5)


@every_jvm()
def test_methods_of_unloaded_classes_keep_their_own_names(java):
    doomed = answers.churn_callees(java.profile("Churn", 8000, "distinct", options=FAST))
    assert len(doomed.stacks) > 10
    doomed.assert_share(answers.names_its_doomed_class, 1)


@one_jvm(prefer=21)
def test_memory_stays_flat_while_classes_come_and_go(java):
    flags = ["-Xms32m", "-Xmx32m", "-XX:+AlwaysPreTouch", "-XX:+UseSerialGC"]
    flags.append("-XX:TieredStopAtLevel=1")  # C2's arenas vary by more than the margin
    few, many = (
        java.run("Churn", count, "distinct", options=FAST, flags=flags).figures["resident_kib"]
        for count in (10_000, 70_000)
    )
    assert many - few < 10 * 1024


VICTIM = """\
class Victim {
    static long sink;
    public static void outer(String[] args) throws Exception {
        for (int i = 0; i < 20000; i++) inner(1);
        java.util.function.BooleanSupplier more = Redefine.redefineThenCountDown(args[1], args[2]);
        while (more.getAsBoolean()) inner(100000);
    }
    static void inner(int rounds) { for (int i = 0; i < rounds; i++) sink = sink * 31 + i; }
}
"""


@every_jvm()
@pytest.mark.parametrize("mode", ["-Xint", "-Xmixed"])
def test_a_redefined_method_has_the_lines_of_the_version_that_runs(java, tmp_path, mode):
    def compiled(text):
        (tmp_path / "Victim.java").write_text(text)
        return compile_java([tmp_path / "Victim.java"], [program_classes("Redefine")])

    old = compiled(VICTIM)
    new = compiled("\n" * 100 + VICTIM.replace("31", "100003").replace("20000", "200000"))
    profile = java.profile(
        "Redefine",
        java.library("redefine.c"),
        new / "Victim.class",
        0.4,
        options=f"{FAST},lines",
        classpath=[old],
        flags=[mode, *native_access(java.jvm)],
    )
    after = profile.having("Victim.inner:108")
    assert after.total > 0.5 * profile.count("Victim.inner*")
    after.assert_share("^Redefine.main:*;...;Victim.outer:6;Victim.inner:108", 1)


def profile_foreign_calls(java, rounds):
    library = java.library("foreign.c")
    flags = native_access(java.jvm)
    return java.profile("Foreign", library, 1.5, rounds, options=f"{FAST},threads", flags=flags)


@every_jvm(since=22)
def test_foreign_calls_interleave_with_java(java):
    working = profile_foreign_calls(java, rounds=100_000).having("foreign_work")
    crossings = "Foreign.main;Foreign.descend;...;foreign_outer;...;Foreign.callback"
    for call in ("ordinary", "critical"):
        working.assert_share(f"{crossings};Foreign.{call};...;foreign_work$", 0.3)
    working.without("[incomplete:*]").assert_share(crossings, 1)
    working.assert_share(crossings, 0.98)


@every_jvm(since=22)
def test_the_stubs_of_foreign_calls_keep_their_callers(java):
    assert_whole(profile_foreign_calls(java, rounds=1), "Foreign.main", 0.97)


def profile_javac(java):
    if javac.source_archive(java.jvm) is None:
        pytest.skip(f"{java.jvm.name} has no src.zip")
    arguments = javac.arguments(java.jvm, java.folder)
    classpath = javac.classpath(java.jvm)
    return java.profile(
        javac.MAIN_CLASS,
        *arguments,
        options="threads",
        classpath=classpath,
        build=False,
        timeout=300,
    )


def test_javac_is_whole_and_flamegraph_pl_draws_it(java):
    profile = profile_javac(java)
    assert_whole(profile, "com/sun/tools/javac/Main.main")
    assert profile.incomplete().total < 0.03 * profile.total, profile.incomplete()
    profile.assert_share("Compile::Optimize", 0.01)

    if FLAMEGRAPH_PL is None:
        pytest.skip("needs flamegraph.pl, from libdevel-nytprof-perl")
    text = "".join(f"{';'.join(stack)} {count}\n" for stack, count in profile.stacks.items())
    drawn = subprocess.run(["perl", FLAMEGRAPH_PL], input=text, capture_output=True, text=True)
    assert (drawn.returncode, drawn.stderr) == (0, "")
    assert f"all ({profile.total:,} samples, 100%)" in drawn.stdout
    assert "JavaCompiler.compile" in drawn.stdout

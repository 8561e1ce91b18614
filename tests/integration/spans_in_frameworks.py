"""More of spans under OpenTelemetry's agent. Only `make test-spans` runs these slow tests."""

import subprocess

from harness import BUILD, every_jvm, program_classes
from harness.programs import find_source
from harness.spans import check_truth, jars_or_skip, otel_agent, read_samples, run_recorded

REACTOR = "io.projectreactor.netty:reactor-netty-http:1.2.8"
KOTLIN_COMPILER = "org.jetbrains.kotlin:kotlin-compiler-embeddable:2.2.20"
COROUTINES = [
    "org.jetbrains.kotlinx:kotlinx-coroutines-core-jvm:1.10.2",
    "io.opentelemetry:opentelemetry-extension-kotlin:1.68.0",
]
EVENTS = {"cpu", "wall", "alloc", "lock", "none"}


def joined(jars):
    return ":".join(map(str, jars))


def test_reactor_on_netty(java):
    result, path = run_recorded(java, "TracedReactor", 300, **otel_agent(jars_or_skip(REACTOR)))
    assert check_truth(result.stdout, path).keys() >= EVENTS


def test_kotlin_coroutines(java, jvm, tmp_path):
    run = otel_agent([tmp_path / "classes", program_classes("Truth"), *jars_or_skip(*COROUTINES)])
    compiler = [*jvm.command(), "-cp", joined(jars_or_skip(KOTLIN_COMPILER))]
    compiler += ["org.jetbrains.kotlin.cli.jvm.K2JVMCompiler", "-no-stdlib", "-nowarn"]
    compiler += ["-Xskip-metadata-version-check"]
    compiler += ["-cp", joined(run["classpath"][1:]), "-d", run["classpath"][0]]
    subprocess.run([*compiler, find_source("TracedCoroutines.kt")], check=True)
    result, path = run_recorded(java, "TracedCoroutinesKt", 300, build=False, **run)
    assert check_truth(result.stdout, path).keys() >= EVENTS


@every_jvm()
def test_the_extension_begins_to_work_after_an_attach(java, sampler):
    process = java.start("TracedServer", "platform", 100_000, **otel_agent([BUILD / "sampler.jar"]))
    process.wait_for_output("span 40 ")
    sampler("record", process.pid, "-d", "4s", "-o", "run.samples")
    process.kill()
    samples = read_samples(java.folder / "run.samples")
    assert sum(sample.get("request") == "GET /cart/{id}" for sample in samples) > 5

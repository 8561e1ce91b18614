"""What the integration tests and the benchmarks share: JVMs, test programs, runs and profiles."""

from .java import Java, Process, Result, wait_until
from .jvms import ANY_KIND, HOTSPOT, OPENJ9, ZERO, Jvm, installed_jvms
from .marks import every_jvm, oldest_and_newest_jvm, one_jvm
from .paths import BUILD, ROOT, SAMPLER
from .profile import Profile, Stack
from .programs import compile_java, native_library, program_classes

__all__ = [
    "ANY_KIND",
    "BUILD",
    "HOTSPOT",
    "Java",
    "Jvm",
    "OPENJ9",
    "Process",
    "Profile",
    "ROOT",
    "Result",
    "SAMPLER",
    "Stack",
    "ZERO",
    "compile_java",
    "every_jvm",
    "installed_jvms",
    "native_library",
    "oldest_and_newest_jvm",
    "one_jvm",
    "program_classes",
    "wait_until",
]

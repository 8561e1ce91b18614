"""Native frames and their names, in real JVMs."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import Profile, oldest_and_newest_jvm

SANDWICH = (
    "^Sandwich.main;Sandwich.outer;Java_Sandwich_outer;c_upcall;...;Sandwich.callback;"
    "Sandwich.inner;Java_Sandwich_inner;c_vla;c_leaf$"
)
HOST = "^PluginHost.main;PluginHost.runPlugin;Java_PluginHost_runPlugin;plugin_work"
FAST = "interval=2ms"

# Without its capabilities, root cannot read a deleted file through /proc/self/map_files.
UNPRIVILEGED = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []


def build_plugin(java, colour, frame_size, *flags):
    names = [f"-DOUTER={colour}_outer", f"-DINNER={colour}_inner", f"-DFRAME_SIZE={frame_size}"]
    built = java.library("plugin.c", *names, *flags)
    return Path(shutil.copy(built, java.folder / f"lib{colour}.so"))


def run_plugins(java, *plugins, milliseconds=300, seconds=0.5, **arguments):
    host = java.library("plugin_host.c", "-ldl")
    profile = java.profile(
        "PluginHost", host, seconds, milliseconds, *plugins, options=FAST, **arguments
    )
    return profile.having("PluginHost.runPlugin")


def test_java_and_c_frames_interleave(java):
    profile = java.profile("Sandwich", java.library("sandwich.c"), 1, options=FAST)
    profile.having("Sandwich.outer").assert_share(SANDWICH, 0.95)
    profile.assert_share(SANDWICH, 0.6)


@oldest_and_newest_jvm()
def test_a_library_deleted_after_loading_keeps_its_names(java, tmp_path):
    library = shutil.copy(java.library("sandwich.c"), tmp_path)
    flags = ["--enable-native-access=ALL-UNNAMED"] if java.jvm.version >= 22 else []
    profile = java.profile(
        "Sandwich", library, 0.7, "delete", options=FAST, flags=flags, prefix=UNPRIVILEGED
    )
    assert not os.path.exists(library)
    profile.having("Sandwich.outer").assert_share(SANDWICH, 0.95)
    profile.assert_share(SANDWICH, 0.5)


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_libraries_that_share_an_address_keep_their_own_names(java, build_id):
    red = build_plugin(java, "red", 64, f"-Wl,--build-id={build_id}")
    blue = build_plugin(java, "blue", 4000, f"-Wl,--build-id={build_id}")
    profile = run_plugins(java, red, blue, milliseconds=500)
    profile.assert_share(f"{HOST};red_outer;red_inner$", 0.25)
    profile.assert_share(f"{HOST};blue_outer;blue_inner$", 0.25)
    # Without build ids the change of library shows only at the next collection.
    mixed = profile.count("red_*;blue_*") + profile.count("blue_*;red_*")
    assert mixed <= (profile.total / 4 if build_id == "none" else 0)


def test_libraries_that_live_for_a_moment_get_no_false_callers(java):
    plugins = build_plugin(java, "red", 64), build_plugin(java, "blue", 4000)
    profile = run_plugins(java, *plugins, milliseconds=1, seconds=1)
    assert profile.total > 100
    for colour in "red", "blue":
        named = profile.having(f"{colour}_inner").without("[incomplete:*]")
        assert named.count(f"{HOST};{colour}_outer;{colour}_inner$") == named.total


def test_cpp_names_and_exceptions(java):
    built = java.library("cpp_plugin.cpp", "-Wno-error")  # g++ defines _GNU_SOURCE itself
    profile = run_plugins(java, shutil.copy(built, java.folder))
    callers = f"{HOST};geometry::(anonymous namespace)::survey;geometry::Grid<int>::operator()"
    profile.assert_share(callers, 0.6)
    assert not any(frame.startswith("_Z") or ".cold" in frame for frame in profile.frames)


def split_debug_file(library):
    debug_file = library.with_suffix(".debug")
    subprocess.run(["objcopy", "--only-keep-debug", library, debug_file], check=True)
    subprocess.run(["objcopy", "-S", f"--add-gnu-debuglink={debug_file}", library], check=True)
    return debug_file


def test_a_stripped_library_is_named_from_its_debug_file(java):
    library = build_plugin(java, "red", 64)
    split_debug_file(library)
    run_plugins(java, library, milliseconds=800).assert_share(f"{HOST};red_outer;red_inner$", 0.7)


def test_a_function_without_a_symbol_is_named_by_its_start(java):
    library = build_plugin(java, "red", 64)
    symbols = subprocess.run(["nm", library], check=True, capture_output=True, text=True).stdout
    outer, inner = (int(re.search(rf"(\w+) t red_{n}", symbols)[1], 16) for n in ("outer", "inner"))
    split_debug_file(library).unlink()
    profile = run_plugins(java, library, milliseconds=800)
    profile.assert_share(f"{HOST};libred.so+{outer:#x};libred.so+{inner:#x}$", 0.7)


def test_an_unpacked_library_is_named_without_its_random_part(java):
    library = build_plugin(java, "red", 64, "-s")
    library = library.rename(library.with_name("libred18143751339660423444.so"))
    host = java.library("plugin_host.c", "-ldl")
    profile = java.profile("PluginHost", host, 0.5, 800, library, options=f"{FAST},lib")
    profile.assert_share("libred.so`plugin_work;libred.so+0x*;libred.so+0x*$", 0.4)


@pytest.mark.parametrize(
    "variable, below",
    [
        ("DEBUGINFOD_CACHE_PATH", "."),
        ("XDG_CACHE_HOME", "debuginfod_client"),
        ("HOME", ".cache/debuginfod_client"),
    ],
)
def test_a_debug_file_is_found_in_debuginfods_cache(java, tmp_path, variable, below):
    build_id = "5a" * 20
    library = build_plugin(java, "red", 64, f"-Wl,--build-id=0x{build_id}")
    folder = tmp_path / "cache" / below / build_id
    folder.mkdir(parents=True)
    split_debug_file(library).rename(folder / "debuginfo")
    env = {"DEBUGINFOD_CACHE_PATH": "", "XDG_CACHE_HOME": "", variable: str(tmp_path / "cache")}
    profile = run_plugins(java, library, milliseconds=800, env=env)
    profile.assert_share(f"{HOST};red_outer;red_inner$", 0.7)


@pytest.mark.parametrize(
    "source, cause", [("plugin.c", "undefined symbol"), ("odd_libunwind.c", "misreads")]
)
def test_an_unusable_libunwind_is_reported_and_java_frames_remain(
    java, jvm, tmp_path, source, cause
):
    agent = shutil.copy(jvm.agent, tmp_path)
    shutil.copy(java.library(source), tmp_path / "libsampler-unwind.so")
    output = tmp_path / "out.collapsed"
    java.run(
        "Sandwich",
        java.library("sandwich.c"),
        0.5,
        flags=[f"-agentpath:{agent}=file={output}"],
        stderr=rf"[^\n]*native stacks need libunwind [^\n]*{cause}[^\n]*\n",
    )
    Profile.read(output).assert_share("Sandwich.callback;Sandwich.inner;...;c_leaf$", 0.5)

"""What `cmake --install` and CPack make of this build."""

import subprocess

import pytest

from harness import BUILD, ROOT
from packaged import CONTENTS, assert_native_stacks, make_deb, output_of


def test_an_installed_tree_can_be_moved(java, tmp_path):
    output_of("cmake", "--install", BUILD, "--prefix", tmp_path / "first")
    prefix = (tmp_path / "first").rename(tmp_path / "moved here")
    assert [name for name in CONTENTS if not (prefix / name).is_file()] == []
    (tmp_path / "link").symlink_to(prefix / "bin/sampler")
    command = java.command("Sandwich", java.library("sandwich.c"), 0.5)
    output_of(tmp_path / "link", "run", "-o", "app.txt", "--", *command, cwd=tmp_path)
    assert_native_stacks(tmp_path / "app.txt")


def test_the_deb_declares_what_it_needs(tmp_path):
    deb = make_deb(tmp_path)
    needs = [need.split()[0] for need in output_of("dpkg-deb", "-f", deb, "Depends").split(",")]
    assert sorted(needs) == ["libc6", "libcurl4", "libunwind8", "zlib1g"]
    listing = [line.split() for line in output_of("dpkg-deb", "-c", deb).splitlines()]
    assert {f"./usr/{name}" for name in CONTENTS} <= {line[-1] for line in listing}
    assert {line[1] for line in listing} == {"root/root"}
    assert {line[0] for line in listing} <= {"drwxr-xr-x", "-rwxr-xr-x", "-rw-r--r--"}


@pytest.mark.parametrize("cause", ["needs GLIBC_2.", "needs libz.so.1"])
def test_the_archive_check_can_fail(tmp_path, cause):
    output_of("cmake", "--install", BUILD, "--prefix", tmp_path)
    command = [ROOT / "packaging/check-archive", tmp_path, "2.16"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1 and cause in result.stderr

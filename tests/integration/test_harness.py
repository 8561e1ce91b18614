"""The checks that other tests lean on can fail."""

import pytest

from harness import Profile

PROFILE = Profile.parse("main;a;b 1\nmain;a;x;b;c 2\n[incomplete:why];b 4\n")


@pytest.mark.parametrize(
    "pattern, count",
    [("a;b", 1), ("a;...;b", 3), ("b$", 5), ("^a", 0), ("^ma*;a", 3), ("ai", 0), ("a;*;b", 2)],
)
def test_patterns_select_whole_frames(pattern, count):
    assert PROFILE.count(pattern) == count


def test_broken_walks_are_counted_by_reason():
    assert PROFILE.broken_walks() == {"why": 4}


def test_a_wrong_status_fails_a_run(java):
    with pytest.raises(AssertionError, match="status 1"):
        java.run("NoSuchClass", build=False)


def test_stray_output_fails_a_run(java):
    with pytest.raises(AssertionError, match="wrong output"):
        java.run("Hello", flags=["-showversion"])


def test_a_hang_fails_a_run(java):
    with pytest.raises(AssertionError, match="still running"):
        java.run("Deep", 1, 60, timeout=0.2)

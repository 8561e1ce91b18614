"""top, merge, diff and flame, on windows whose content is known."""

import os
import pty
import re
import shutil
import subprocess
from datetime import datetime, timedelta, timezone

import pytest

from harness import ROOT, SAMPLER, Profile, wait_until
from harness.windows import NOON, write_window

MINUTE = timedelta(minutes=1)


@pytest.fixture(autouse=True)
def two_hours_east(monkeypatch):
    monkeypatch.setenv("TZ", "EET-2")


@pytest.fixture
def day(tmp_path):
    """Windows from 14:00 to 14:05, local time, that overrun a little as real ones do."""
    for minute in range(5):
        start = NOON + minute * MINUTE
        write_window(tmp_path / "day", f"main;m{minute} 1\n", start, seconds=60.004)
        write_window(tmp_path / "day", "main;byte[] 4096\n", start, event="alloc")
    return tmp_path / "day"


def minutes(result):
    return "".join(re.findall(r"main;m(\d) 1$", result.stdout, re.MULTILINE))


def rows(result):
    """The table's figures, by method."""
    lines = [line.split() for line in result.stdout.splitlines() if re.match(r" *[-+\d]", line)]
    return {line[-1]: line[:-1] for line in lines}


@pytest.mark.parametrize(
    "options, expected",
    [
        ([], "01234"),
        (["--from", "14:02"], "234"),
        (["--to", "14:02"], "01"),
        (["--from", "14:02", "--to", "14:03"], "2"),
        (["--from", "14:02", "--to", "14:02"], "2"),
        (["--from", "14:01:30", "--to", "14:02:10"], "12"),
        (["--from", "2024-05-04T12:03:00Z"], "34"),
        (["--to", "2024-05-04 14:04", "--last", "2m"], "23"),
    ],
)
def test_time_ranges(sampler, day, options, expected):
    assert minutes(sampler("merge", day, *options)) == expected
    joined = day.parent / "joined"
    joined.write_bytes(b"".join(path.read_bytes() for path in sorted(day.iterdir())))
    assert minutes(sampler("merge", joined, *options)) == expected


def test_a_long_profile_is_taken_whole_with_a_warning(sampler, tmp_path):
    result = sampler("merge", write_window(tmp_path, "a 1", seconds=3600), "--from", "14:30")
    assert result.stdout == "a 1\n" and "taken whole" in result.stderr


def test_last_counts_back_from_now(sampler, day):
    stderr = sampler("top", day, "--last", "10m", status=1).stderr
    assert "the input covers 2024-05-04 14:00:00 to 14:05:00 EET" in stderr
    write_window(day, "main;m9 1\n", datetime.now(timezone.utc) - 3 * MINUTE)
    assert minutes(sampler("merge", day, "--last", "10m")) == "9"


def test_events_are_never_summed(sampler, day):
    assert sampler("merge", day, "--event", "alloc").stdout == "main;byte[] 20480\n"
    refusal = sampler("merge", day, "--event", "lock", status=1).stderr
    assert refusal.endswith("has no lock profile; try --event alloc or cpu\n")
    alloc, cpu = (
        shutil.copy(min(day.glob(f"*.{event}.*")), day.parent / event) for event in ["alloc", "cpu"]
    )
    assert sampler("merge", alloc).stdout == "main;byte[] 4096\n"
    for inputs in [(alloc, cpu), (cpu, alloc)]:
        result = sampler("merge", *inputs)
        assert result.stdout == "main;m0 1\n" and "left out" in result.stderr
    lock = write_window(day.parent, "a 1", event="lock")
    assert "choose one with --event" in sampler("merge", alloc, lock, status=1).stderr
    assert "what it counts" in sampler("merge", alloc, "-", input="a 1", status=1).stderr
    assert "cannot compare" in sampler("diff", alloc, cpu, status=1).stderr


def test_intervals_are_weighted_by_time(sampler, tmp_path):
    slow = write_window(tmp_path, "a 2\n")
    assert sampler("merge", slow, "--total").stdout == "a 20000000\n"
    write_window(tmp_path, "a 1\nb 10\n", NOON + MINUTE, interval=1_000_000)
    assert "nanoseconds" in sampler("merge", ".", "-o", "sum.folded.gz").stderr
    merged = Profile.read(tmp_path / "sum.folded.gz")
    assert merged.stacks == {("a",): 21_000_000, ("b",): 10_000_000}
    assert merged.metadata["unit"] == "nanoseconds"
    assert sampler("merge", slow, "sum.folded.gz").stdout == "a 41000000\nb 10000000\n"


@pytest.mark.parametrize("option", [["--total"], ["--from", "14:00"], ["--last", "1h"]])
def test_options_that_need_metadata_name_the_file(sampler, tmp_path, option):
    (tmp_path / "plain.txt").write_text("a 1\n")
    stderr = sampler("top", "plain.txt", *option, status=1).stderr
    assert "plain.txt: it does not say" in stderr and option[0] in stderr


def test_no_window_counts_twice(sampler, day):
    window = min(day.glob("*.cpu.*"))
    shutil.copy(window, day / "copy.collapsed.gz")
    sampler("merge", day, "-o", day / "all.collapsed.gz")
    assert minutes(sampler("merge", day, window, day)) == "01234"


def test_a_journal_counts_until_its_window_is_finished(sampler, tmp_path):
    journal = ROOT / "tests" / "unit" / "window" / "journal-v1.journal"
    sampler("merge", journal, "-o", "whole.collapsed.gz")
    whole = Profile.read(tmp_path / "whole.collapsed.gz")
    finished = write_window(tmp_path / "windows", "finished 1\n")
    shutil.copy(journal, str(finished).replace(".collapsed.gz", ".journal"))
    assert sampler("merge", "windows").stdout == "finished 1\n"
    finished.unlink()
    assert (
        whole.total > 0 and Profile.parse(sampler("merge", "windows").stdout).stacks == whole.stacks
    )


def test_a_damaged_window_is_named_and_the_rest_are_read(sampler, day):
    windows = sorted(day.glob("*.cpu.*"))
    windows[1].write_bytes(windows[1].read_bytes()[:-4])
    windows[3].write_bytes(b"")
    (day / "notes.txt").write_text("not a profile")
    result = sampler("merge", day, status=1)
    assert minutes(result) == "024"
    assert re.findall(r"sampler: (\S+):", result.stderr) == [str(windows[1]), str(windows[3])]


def test_a_folder_of_other_files_is_read(sampler, tmp_path):
    (tmp_path / "a.collapsed").write_text("a 1\n")
    (tmp_path / "b.folded").write_text("a 2\n")
    for _ in range(2):
        sampler("merge", ".", "-o", "sum.collapsed")
    assert (tmp_path / "sum.collapsed").read_text() == "a 3\n"


@pytest.mark.parametrize(
    "options, total",
    [
        (["--include", "a/*"], 1 + 2 + 4),
        (["--include", "a.Cart.add", "--include", "gc"], 1 + 4 + 8),
        (["--exclude", "*Cart*"], 2 + 8),
        (["-I", "a/*", "-X", "[user=*]"], 2 + 4),
        (["--label", "path=/cart"], 1),
        (["--label", "path=/cart", "--label", "path=/pay"], 1 + 2),
        (["--label", "path=/*", "--label", "user"], 1),
        (["--label", "env=prod"], 15),
        (["--label", "env=test"], 0),
    ],
)
def test_filters(sampler, tmp_path, options, total):
    stacks = "[path=/cart];[user=x];a/Cart.add:3 1\n[path=/pay];a/Pay.run 2\na/Cart.add 4\ngc 8\n"
    window = write_window(tmp_path, stacks, **{"tag.env": "prod"})
    assert Profile.parse(sampler("merge", window, *options).stdout).total == total


def test_top_counts_recursion_once_and_joins_tiers(sampler):
    stacks = "M.main;M.f:1_[0];M.f:2_[j] 60\nM.main;M.f_[i];g 30\nM.main 10\n"
    assert list(rows(sampler("top", "-", input=stacks)).items()) == [
        ("M.f", ["60.0%", "60", "90.0%", "90"]),
        ("g", ["30.0%", "30", "30.0%", "30"]),
        ("M.main", ["10.0%", "10", "100.0%", "100"]),
    ]
    assert list(rows(sampler("top", "-", "--sort", "total", "-n", 1, input=stacks))) == ["M.main"]
    assert "no samples" in sampler("top", "-", input="").stdout


def test_top_shows_health_and_looks_under_a_state(sampler, tmp_path):
    window = write_window(tmp_path, "M.nap;[sleeping] 9\n", event="wall", samples=9, dropped=2)
    result = sampler("top", window)
    assert "9 samples, 2 dropped" in result.stdout and rows(result)["M.nap"][0] == "100.0%"


@pytest.fixture
def runs(tmp_path):
    """In the second, which ran twice as long at half the interval, `slow` costs double."""
    before = "[m tid=1];A$$Lambda$1/0x0000000800c01200.run;slow 1000\n[m tid=1];same 3000\n"
    after = "[m tid=2];A$$Lambda$7/0x0000000800d04400.run;slow 8000\n[m tid=2];same 12040\n"
    return (
        write_window(tmp_path, before),
        write_window(tmp_path, after, NOON + MINUTE, seconds=120, interval=5_000_000),
    )


def test_diff_normalises_matches_names_and_marks_noise(sampler, runs):
    table = rows(sampler("diff", *runs))
    assert list(table)[0] == "slow" and table["slow"][:3] == ["+25.0", "25.0%", "50.0%"]
    assert table["A$$Lambda.run"][3:] == ["+25.0", "25.0%", "50.0%"]
    assert re.fullmatch(r"\+0\.\d~", table["same"][0]) and len(table) == 4
    assert rows(sampler("diff", ".", ".", "--before-to", "14:01", "--from", "14:01")) == table
    assert rows(sampler("diff", *runs, "--normalize", "none"))["slow"][0] == "+75.0"
    assert rows(sampler("diff", *runs, "--normalize", "total"))["slow"][0] == "+14.9"


def test_diff_is_a_gate(sampler, runs, tmp_path):
    result = sampler("diff", *runs, "--fail-above", "20", "-o", "diff.html", status=1)
    assert "slow grew by 25.0%" in result.stderr and (tmp_path / "diff.html").exists()
    sampler("diff", *runs, "--fail-above", "30%")
    sampler("diff", *reversed(runs), "--fail-above", "1")
    sampler("diff", *runs, "--fail-above", "0", "--include", "same")
    assert (
        "no samples" in sampler("diff", runs[0], "-", "--fail-above", 5, input="", status=1).stderr
    )


def test_noise_follows_samples_and_not_bytes(sampler, tmp_path):
    before = write_window(tmp_path, "a 5242880\n", event="alloc", samples=10)
    after = write_window(tmp_path, "a 7864320\n", NOON + MINUTE, event="alloc", samples=15)
    assert rows(sampler("diff", before, after, "--fail-above", 1))["a"][0] == "+50.0~"


def test_flame_writes_one_page(sampler, day, tmp_path):
    sampler("flame", day, "--from", "14:04", "--title", "Incident", "-o", "out.html")
    page = (tmp_path / "out.html").read_text()
    assert "Incident" in page and '"m4"' in page and '"m3"' not in page


@pytest.mark.parametrize(
    "words, message",
    [
        ([], "Commands:"),
        (["tpo"], "unknown command 'tpo'"),
        (["top"], "name a file"),
        (["top", "x", "--frm"], "unknown option '--frm'"),
        (["top", "x", "--from"], "--from needs a value"),
        (["top", "x", "--from", "25:00"], "'25:00' is not a valid time"),
        (["top", "x", "--from", "14:05", "--to", "14:02"], "ends before it starts"),
        (["top", "x", "--last", "10"], "--last '10'"),
        (["top", "x", "--event", "cpus"], "--event 'cpus'"),
        (["merge", "x", "-o", "x.svg"], "cannot tell the format of x.svg"),
        (["flame", "x"], "-o flame.html"),
        (["diff", "x"], "BEFORE and AFTER"),
        (["diff", "x", "y", "--fail-above", "much"], "expected a percentage"),
    ],
)
def test_usage_errors(sampler, words, message):
    assert message in sampler(*words, status=2).stderr


def test_progress_shows_on_a_terminal():
    terminal, its_other_end = pty.openpty()
    os.set_blocking(terminal, False)
    with open(terminal, "rb", buffering=0) as screen, open(its_other_end, "wb") as stderr:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": stderr}
        with subprocess.Popen([SAMPLER, "top", "-"], **pipes) as process:

            def feeding_shows_progress():
                process.stdin.write(b"a 1\n" * 50_000)
                return b"Reading" in (screen.read() or b"")

            wait_until(feeding_shows_progress)
    assert process.returncode == 0


def test_diff_compares_the_rates_of_a_counted_event(sampler, tmp_path):
    counted = dict(event="page-faults", unit="count", interval=31)
    short = write_window(tmp_path / "short", "a 3100\n", seconds=10, **counted)
    long = write_window(tmp_path / "long", "a 3100\n", seconds=20, **counted)
    assert rows(sampler("diff", short, long))["a"][0] == "-50.0"


@pytest.mark.parametrize("command", ["spans", "why"])
def test_help_offers_no_option_that_is_refused(sampler, command):
    text = sampler(command, "--help").stdout
    for option in ["--event=cpu", "--holders", "--bursts=1s"]:
        name = option.split("=")[0]
        assert f"leave out {name}\n" in sampler(command, ".", option, status=2).stderr
        assert name not in text


def test_the_manual_page_has_every_command_and_option(sampler):
    page = (ROOT / "docs" / "sampler.1").read_text().replace("\\-", "-")
    commands = re.findall(r"^  (\w+) +[A-Z]", sampler("--help").stdout, re.MULTILINE)
    assert {"top", "merge", "diff", "flame"} <= set(commands)
    for command in commands:
        assert f'.SS "{command} ' in page
        text = sampler(command, "--help").stdout
        for option in re.findall(r"^ +(?:-\w, )?(--[\w-]+)", text, re.MULTILINE):
            assert option in page, f"{command} {option}"

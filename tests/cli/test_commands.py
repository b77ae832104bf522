import json
import re
import sys

import polars as pl
import pytest

import fastevals
from fastevals.commands import COMMANDS
from fastevals.metrics import REGISTRY
from fastevals.options import flag

LOG = "log.parquet --label label"
EVALUATE = f"evaluate {LOG} --score challenger --resamples 200"
JOBS = {
    "evaluate": f"{EVALUATE} --score champion --baseline champion --by ts:month --curves",
    "thresholds": f"thresholds {LOG} --score challenger --maximize f1 --resamples 50 --by country",
    "folds": f"folds {LOG} --score challenger --score champion --baseline champion --fold fold "
    "--metric recall --by country",
    "split": f"split {LOG} --stratify --k 3",
}


@pytest.mark.parametrize("name", JOBS)
def test_help_lists_exactly_the_declared_options(command, name):
    listed = re.findall(r"^  (--[\w-]+)", command(f"{name} --help").out, re.MULTILINE)
    assert sorted(listed) == sorted(map(flag, COMMANDS[name].options))


def test_version(command):
    assert command("--version") == (0, f"fastevals {fastevals.__version__}\n", "")


def test_metrics_lists_every_name(command):
    listed = command("metrics").out
    assert all(name in listed for m in REGISTRY.values() for name in (m.name, *m.aliases))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "said", "shown"),
    [
        ("evaluate", "challenger minus champion", "Over time, by ts:month"),
        ("thresholds", "Thresholds for the highest f1", "country=BR"),
        ("folds", "challenger over folds", "Fold by fold"),
        ("split", "30,000 rows, split by kfold", "30,000 rows"),
    ],
)
def test_a_job_prints_plain_lines_and_can_be_reported(command, folder, name, said, shown):
    done = command(f"{JOBS[name]} --out out")
    assert done.code == 0
    assert said in done.out
    assert done.out.isascii()
    assert "\x1b" not in done.out + done.err
    assert done.out == f"{fastevals.load('out')}\n"
    assert command("report out").code == 0
    assert shown in (folder / "out/report.html").read_text()


@pytest.mark.parametrize("name", JOBS)
def test_json_is_strict_and_nothing_is_written_without_out(command, folder, name):
    summary = json.loads(command(f"{JOBS[name]} --json").out, parse_constant=pytest.fail)
    assert (summary["command"], summary["verdict"]) == (name, None)
    assert [path.name for path in folder.iterdir()] == ["log.parquet"]


@pytest.mark.parametrize(
    ("bound", "code", "verdict"), [(0.1, 0, "pass"), (0.99, 3, "fail"), (0.75, 4, "inconclusive")]
)
def test_gates_set_the_exit_code_and_quiet_shows_only_problems(command, bound, code, verdict):
    done = command(f"{EVALUATE} --require 'recall>={bound}' --quiet --out out")
    assert (done.code, done.err) == (code, "")
    assert done.out.split("\n")[0] == (f"Gates: {verdict}" if code else "")
    assert fastevals.load("out").verdict == verdict


@pytest.mark.parametrize(
    ("line", "said"),
    [
        (f"evaluate {LOG} --score challanger --out out", "Did you mean 'challenger'?"),
        (f"{EVALUATE} --confidence 95 --out out", "--confidence must lie strictly between"),
        (f"{EVALUATE} --lable x", "--label"),
        (f"{EVALUATE} --report", "--report needs --out"),
        ("evaluate", "No log was given"),
        ("report out", "There is no run in out"),
        ("evaluate '\x1b[2J.csv' --label a --score b", "\\x1b[2J"),
    ],
)
def test_bad_input_exits_2_with_one_message(command, folder, line, said):
    done = command(line)
    assert (done.code, done.out) == (2, "")
    assert said in done.err
    assert done.err.count("Error: ") == 1
    assert not (folder / "out").exists()


def test_the_destination_is_checked_before_the_log_is_opened(command, monkeypatch):
    missing = "evaluate missing.parquet --label a --score b"
    assert "Cannot write to" in command(f"{missing} --out log.parquet/out").err
    monkeypatch.setitem(sys.modules, "vl_convert", None)
    assert "extra 'report'" in command(f"{missing} --out out --report").err


def test_flags_win_over_the_config_and_leave_the_rest(command, folder):
    (folder / "job.toml").write_text(
        'logs = ["log.parquet"]\nlabel = "label"\nscore = "champion"\n'
        'resamples = 0\ncurves = true\nout = "nights/{as_of}"'
    )
    command("evaluate --config job.toml --score challenger --no-curves --as-of 2026-04-01")
    options = fastevals.load("nights/2026-04-01").metadata["options"]
    assert [options[name] for name in ("score", "resamples", "curves")] == [
        ["challenger"],
        0,
        False,
    ]


def test_a_dropped_value_is_warned_of_even_when_quiet(command):
    done = command(f"{EVALUATE} --where 'amount > 5' --where 'amount < 500' --quiet")
    assert (
        done.err == "Warning: --where takes one value, so only the last counts: 'amount < 500'.\n"
    )


def test_notes_go_to_standard_error(command):
    done = command(f"split {LOG} --quiet")
    assert done.out == ""
    assert done.err.startswith("Warning: Without --stratify")


def test_the_demo_runs_again_and_names_a_command_that_repeats_it(command):
    assert command("demo --quiet --resamples 0") == (0, "", "")
    demo = command("demo")
    assert demo.out.startswith("284,807 rows, 492 positive")
    assert command(re.search("^fastevals (.*)", demo.err, re.MULTILINE)[1]).out == demo.out


def test_the_demo_spares_a_users_log(command, folder):
    (folder / "log.parquet").rename("fraud_log.parquet")
    assert command("demo --out .").code == 2
    assert pl.read_parquet("fraud_log.parquet").height == 30_000


def test_exempt_slices_are_counted_and_are_no_problem(command):
    line = f"{EVALUATE} --by country --require-each 'fpr<0.5' --min-positives 1000"
    assert "6 slices with fewer than 1,000 positives" in command(line).err
    assert command(f"{line} --quiet") == (0, "", "")

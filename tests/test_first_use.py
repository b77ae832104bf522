"""A new user's first commands, and results that are handed on."""

import shlex
from xml.etree import ElementTree

import polars as pl
import pytest
from markdown_it import MarkdownIt

import fastevals
from fastevals import InputError, InputWarning
from fastevals.cli.app import run as command_line
from fastevals.commands import COMMANDS
from fastevals.options.declared import flag
from tests.samples import random_log, row, run

LOG = random_log("binary", 2000)
HOSTILE = r"a|b *c* [x](y) <b>$1 & 50% #_z_ \end{tabular} `q` ~^"


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("id,y_true,y_prob\n1,1,0.9\n2,0,0.2\n", "--label y_true --score y_prob"),
        ("late,old one,new\n1,0.9,0.8\n0,0.1,0.3\n", "--label late --score 'old one' --score new"),
        ("price,prediction\n3.5,3\n1.5,2\n", "--label price --prediction prediction"),
        ("model,item,correct\na,1,1\nb,1,0\n", "--value correct --model-column model --id item"),
    ],
)
def test_a_bare_file_gets_a_command_that_works(text, options, tmp_path, capsys):
    (path := tmp_path / "my log.csv").write_text(text)
    assert command_line(["evaluate", str(path)]) == 2
    said = capsys.readouterr()
    assert said.out == ""
    assert said.err.endswith(f" {options}\n")
    assert command_line(shlex.split(said.err.splitlines()[-1])[1:]) == 0


@pytest.mark.parametrize("command", COMMANDS.values(), ids=COMMANDS)
def test_help_opens_with_two_examples_and_groups_every_option(command, capsys):
    command_line([command.name, "--help"])
    opening, _, options = capsys.readouterr().out.partition("Start with:")
    assert opening.count(f"  fastevals {command.name} ") == 2
    assert all(f"\n  {flag(name)} " in options for name in command.options)
    assert "Files, output and speed:" in options


def test_scikit_learns_names():
    found = run(LOG, score="new", metric=["f1_score", "roc_auc_score", "matthews_corrcoef"])
    assert found.metrics["metric"].to_list() == ["f1", "roc_auc", "mcc"]
    assert fastevals.interval("mean_absolute_error", [1.5, 2], [1, 4]).value == 1.25


def test_python_names_keywords_and_leaves_users_text_alone():
    log = {"label": [1, 0], "--score": [0.4, None]}
    with pytest.raises(InputError, match=r"""'--score' is missing.*Give missing_score='drop' to"""):
        fastevals.evaluate(log, label="label", score="--score")
    with pytest.warns(InputWarning, match="higher threshold= leaves"):
        fastevals.evaluate(LOG, label="label", score="new")
    with pytest.raises(InputError, match=r"fastevals.evaluate\(log, label='y', score='p'\)"):
        fastevals.evaluate({"y": [1, 0], "p": [0.7, 0.2]})


def test_printing_a_table_shows_its_values_and_the_summary_its_methods():
    found = run(LOG, score=["new", "old"], baseline="old", metric="recall", by="g")
    assert f"{found.metrics['lower'][0]:.6f}".rstrip("0") in str(found.metrics)
    assert found.metrics.equals(found.tables["metrics"])
    assert "Intervals: Bayesian bootstrap (1,000 resamples). Tests: exact McNemar" in str(found)


def test_markdown_puts_the_verdict_first_and_keeps_text():
    log = LOG.with_columns(pl.col("g").replace("x", HOSTILE))
    text = run(log, score="new", by="g", require="recall>=0.99").to_markdown()
    assert text.startswith("### Verdict: fail")
    page = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(text)
    cells = ElementTree.fromstring(f"<page>{page}</page>").iter("td")
    assert HOSTILE in [cell.text for cell in cells]


def test_latex_sets_the_best_and_its_equals_in_bold_and_keeps_text():
    log = LOG.with_columns(twin=pl.col("new") * 0.999, g=pl.col("g").replace("x", HOSTILE))
    text = run(log, score=["new", "twin", "old"], metric="roc_auc", by="g").to_latex()
    (line,) = (line for line in text.splitlines() if line.startswith(r"roc\_auc"))
    assert [r"\textbf" in cell for cell in line.split(" & ")] == [False, True, True, False]
    assert text.count(r"\begin{tabular}") == text.count(r"\end{tabular}") == text.count(r"\toprule")
    assert r"\$1 \& 50\% \#\_z\_ \textbackslash{}end\{tabular\}" in text


@pytest.mark.parametrize(("name", "start"), [("markdown", "### "), ("latex", "\\"), ("json", "{")])
def test_each_format_is_printed(name, start, tmp_path, capsys):
    LOG.write_csv(path := tmp_path / "log.csv")
    command_line(["evaluate", str(path), "--label", "label", "--score", "new", "--format", name])
    assert capsys.readouterr().out.startswith(start)


@pytest.mark.slow
def test_charts_show_and_save(tmp_path):
    charts = run(LOG, score=["new", "old"], curves=True).charts
    chart = next(iter(charts.values()))
    assert len(charts) >= 3
    assert ">old</text>" in chart._repr_svg_()  # its own legend
    for name, start in {"a.svg": b"<svg", "a.PNG": b"\x89PNG", "a.pdf": b"%PDF"}.items():
        chart.save(tmp_path / name)
        assert (tmp_path / name).read_bytes().startswith(start)
    with pytest.raises(InputError, match=r"\.svg"):
        chart.save(tmp_path / "a.jpg")


@pytest.mark.parametrize(
    ("alerts", "verdict"), [(0, "fail"), (300, "fail"), (390, "pass"), (500, "pass")]
)
def test_the_four_fifths_rule(alerts, verdict):
    log = {"arm": list("aabb"), "said": [1, 0, 1, 0], "n": [500, 500, alerts, 1000 - alerts]}
    options = {"prediction": "said", "count": "n", "by": "arm", "against": "arm=a"}
    found = run(log, label=None, **options, fail_if="ratio(alert_rate)<80%")
    assert (found.verdict, row(found.gates, by_arm="b")["value"]) == (verdict, alerts / 500)

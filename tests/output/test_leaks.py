"""A run deletes no other command's tables, and shows no path, id or password."""

import polars as pl
import pytest

import fastevals
from fastevals import InputError
from fastevals.cli.app import run
from tests.output.handmade import rendered, result

LOG = {"label": [1, 0, 1, 0], "score": [0.9, 0.4, 0.3, 0.1]}
ROLES = {"label": "label", "score": "score"}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_another_commands_run_is_never_deleted(tmp_path):
    fastevals.split(LOG, k=2, out=tmp_path)
    before = contents(tmp_path)
    with pytest.raises(InputError, match="holds a run of split"):  # before the log is looked for
        fastevals.evaluate("missing.csv", **ROLES, out=tmp_path)
    with pytest.raises(InputError, match="holds a run of split"):
        fastevals.evaluate(LOG, **ROLES).write(tmp_path)
    assert contents(tmp_path) == before
    fastevals.split(LOG, k=4, out=tmp_path)
    assert fastevals.load(tmp_path).splits["fold"].n_unique() == 4


def test_a_report_names_files_without_their_folders(tmp_path):
    home = tmp_path / "private home"
    (home / "logs").mkdir(parents=True)
    rows = pl.DataFrame(LOG).with_row_index("id")
    (home / "logs/day.csv").write_text("An export\n\n" + rows.drop("label").write_csv())
    rows.drop("score").write_csv(home / "labels.csv")
    (home / "job.toml").write_text('logs = ["logs/"]\nlabels = "labels.csv"\nid = "id"')
    fastevals.thresholds(LOG, **ROLES, maximize="f1", out=home / "chosen")
    paths = {"config": home / "job.toml", "thresholds_from": home / "chosen", "out": home / "out"}
    with pytest.warns(fastevals.InputWarning, match="private home"):
        fastevals.evaluate(**ROLES, **paths, report=True)
    page = (home / "out/report.html").read_text()
    assert "day.csv: passed over" in page
    assert "private home" not in page
    assert tmp_path.name not in page


@pytest.mark.parametrize("id", ["a-4711", "it's 4711", 'a "4711". It\'s', 4711, b"4711"])
def test_a_report_names_no_row(id):
    note = f"'card' repeats in the log, such as {id!r}. Each row counts."
    options = {"id": "card", "where": "Card <> 4711"}
    page = rendered(result(metrics=[{}], notes=[note], options=options)).decode()
    assert "repeats in the log. Each row counts." in page
    assert "4711" not in page


@pytest.mark.parametrize("option", ["--config", "--labels", "--thresholds-from", "--out", "--by"])
@pytest.mark.parametrize(
    "url",
    [
        "https://ann:hunter2@127.0.0.1/a",
        "s3://ann:a/b@hunter2@bucket/a",
        "https://127.0.0.1/a?token=hunter2",
        f"https://ann:hunter2{'x' * 200}@127.0.0.1/{'a' * 40}",
    ],
    ids=["password", "signs", "query", "long"],
)
def test_no_message_shows_a_password(tmp_path, capsys, option, url):
    pl.DataFrame(LOG).with_row_index("id").write_csv(tmp_path / "log.csv")
    job = ["evaluate", str(tmp_path / "log.csv"), "--label=label", "--score=score", "--id=id"]
    assert run([*job, option, "overridden", option, url]) == 2
    assert "hunter2" not in "".join(capsys.readouterr())

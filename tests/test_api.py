import inspect
import json
import pkgutil

import polars as pl
import pytest

import fastevals
from fastevals.commands.table import COMMANDS

LOG = {"label": [1, 0, 1, 0, 1, 0], "score": [0.9, 0.6, 0.4, 0.2, 0.7, 0.1]}
ROLES = {"label": "label", "score": "score", "resamples": 0}


def test_every_public_name_resolves_and_no_submodule_hides_one():
    assert all(getattr(fastevals, name) for name in dir(fastevals))
    submodules = {module.name for module in pkgutil.iter_modules(fastevals.__path__)}
    assert not submodules & set(fastevals.__all__)
    assert not hasattr(fastevals, "evalute")


@pytest.mark.parametrize("name", ["evaluate", "thresholds", "folds", "split"])
def test_signature_and_docstring_show_the_options(name):
    function = getattr(fastevals, name)
    options = [option for option in COMMANDS[name].options if option not in ("json", "quiet")]
    assert list(inspect.signature(function).parameters) == ["log", *options]
    assert all(f"\n    {option}: " in function.__doc__ for option in options)


def test_a_run_prints_nothing_and_has_its_own_id(capsys):
    first, second = (fastevals.evaluate(LOG, **ROLES) for _ in range(2))
    assert capsys.readouterr() == ("", "")
    assert first.metrics.equals(second.metrics)
    assert first.metadata["run_id"] != second.metadata["run_id"]
    assert (first.metadata["task"], first.metadata["positive"]) == ("binary", "1")


def test_out_writes_the_tables_their_metadata_and_the_report(tmp_path):
    result = fastevals.evaluate(LOG, **ROLES, out=tmp_path, report=True)
    loaded = fastevals.load(tmp_path)
    assert loaded.metrics.equals(result.metrics)
    assert loaded.metadata == result.metadata
    stamp = json.loads(pl.read_parquet_metadata(tmp_path / "metrics.parquet")["fastevals"])
    assert (stamp["format_version"], stamp["options"]["score"]) == (1, ["score"])
    assert result.metadata["run_id"] in (tmp_path / "report.html").read_text()

    fastevals.evaluate(LOG, **ROLES, out=tmp_path)
    assert not (tmp_path / "report.html").exists()


def test_notes_are_warnings_at_the_callers_line():
    with pytest.warns(fastevals.InputWarning, match="--stratify") as caught:
        result = fastevals.split(LOG, label="label", k=2)
    assert [str(warning.message) for warning in caught] == result.metadata["notes"]
    assert caught[0].filename == __file__


def test_a_wrong_keyword_gets_the_nearest():
    with pytest.raises(fastevals.InputError, match="Did you mean 'label'"):
        fastevals.evaluate(LOG, lable="label")


def test_a_failed_gate_is_a_verdict_and_no_error():
    assert fastevals.evaluate(LOG, **ROLES, require="recall>0.9").verdict == "fail"

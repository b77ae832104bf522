import enum
import inspect
import json
import pkgutil
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn import metrics

import fastevals
from fastevals.commands import COMMANDS
from scripts import write_stub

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
    options = [
        option for option in COMMANDS[name].options if option not in ("format", "json", "quiet")
    ]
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


def test_the_stub_is_current():
    assert write_stub.STUB.read_text() == write_stub.current(), "Run: python scripts/write_stub.py"


@pytest.mark.slow
def test_mypy_knows_each_keyword_and_its_type(tmp_path):
    (tmp_path / "fastevals").mkdir()
    (tmp_path / "fastevals" / "__init__.pyi").write_text(write_stub.STUB.read_text())
    program = """import fastevals, pathlib
fastevals.evaluate("log", score=["a"], threshold={"a": 0.3}, positive=1, out=pathlib.Path())
fastevals.evaluate("log", lable="y")
fastevals.split("log", k="five")
fastevals.interval("f1", [1], [1], weight=[2.0], confidence=0.9)
fastevals.interval("f1", [1], [1], by="shop")
"""
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", "-c", program]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert [line.split(":")[1] for line in done.stdout.splitlines() if "error:" in line] == [*"346"]


_RANDOM = np.random.default_rng(0)
TRUTH, CLASSES = _RANDOM.integers(2, size=200), _RANDOM.integers(3, size=200)
SCORE, WEIGHT = (TRUTH + _RANDOM.uniform(0, 3, 200)) / 4, _RANDOM.uniform(1, 2, 200)
CHANCES, WORDS = _RANDOM.dirichlet([1, 1, 1], 200), np.array(["b", "c", "a"])


@pytest.mark.parametrize(
    "form",
    [
        list,
        tuple,
        pl.Series,
        pa.array,
        pd.DataFrame,
        lambda array: array[:, None],
        lambda array: pd.Series(array, index=_RANDOM.permutation(200)),
    ],
)
def test_an_interval_is_that_of_evaluate_for_any_array_like(form):
    arrays = {"label": TRUTH, "score": SCORE, "weight": WEIGHT, "cluster": np.arange(200) // 2}
    table = fastevals.evaluate(arrays, **{role: role for role in arrays}, metric="roc_auc").metrics
    y_true, y_score, weight, cluster = map(form, arrays.values())
    found = fastevals.interval("roc_auc", y_true, y_score, weight=weight, cluster=cluster)
    assert found == table.select(found._fields).row(0)


@pytest.mark.parametrize(
    ("metric", "y_true", "y_score", "options", "expected"),
    [
        ("f1", TRUTH, SCORE, {}, metrics.f1_score(TRUTH, SCORE >= 0.5)),
        ("f1", TRUTH, SCORE > 0.4, {}, metrics.f1_score(TRUTH, SCORE > 0.4)),
        ("f1", TRUTH, CLASSES, {"threshold": 2}, metrics.f1_score(TRUTH, CLASSES == 2)),
        ("roc_auc", TRUTH, CLASSES, {}, metrics.roc_auc_score(TRUTH, CLASSES)),
        ("roc_auc", TRUTH, np.c_[1 - SCORE, SCORE], {}, metrics.roc_auc_score(TRUTH, SCORE)),
        ("roc_auc", WORDS[TRUTH], SCORE, {"positive": "c"}, metrics.roc_auc_score(TRUTH, SCORE)),
        ("accuracy", WORDS[CLASSES], WORDS[TRUTH], {}, np.mean(CLASSES == TRUTH)),
        ("accuracy", 1.0 * CLASSES, 1.0 * TRUTH, {}, np.mean(CLASSES == TRUTH)),
        ("log_loss", WORDS[CLASSES], CHANCES, {}, metrics.log_loss(WORDS[CLASSES], CHANCES)),
        (
            "log_loss",
            CLASSES,
            CHANCES[:, ::-1],
            {"classes": [2, 1, 0]},
            metrics.log_loss(CLASSES, CHANCES),
        ),
        ("mine", TRUTH, SCORE, {"gain": "mine=tp + tn"}, np.sum((SCORE >= 0.5) == TRUTH)),
        (
            "mine",
            WEIGHT,
            SCORE,
            {"loss": {"mine": "avg(y_true - y_score)"}},
            np.mean(WEIGHT - SCORE),
        ),
        ("mae", CLASSES, TRUTH, {}, metrics.mean_absolute_error(CLASSES, TRUTH)),
    ],
)
def test_an_interval_reads_scores_classes_and_numbers(metric, y_true, y_score, options, expected):
    value, lower, upper, _ = fastevals.interval(metric, y_true, y_score, **options)
    assert value == pytest.approx(expected)
    assert lower < value < upper


def test_an_undefined_value_is_nan_with_its_reason():
    *numbers, status = fastevals.interval("recall", [0, 0], [0.2, 0.7])
    assert np.isnan(numbers).all()
    assert status.startswith("no_positives")


@pytest.mark.parametrize(
    ("arguments", "options", "says"),
    [
        (("f1", TRUTH, SCORE[1:]), {}, "each of 200 rows"),
        (("f1", TRUTH, SCORE), {"weight": "w"}, "weight has shape"),
        (("f1", TRUTH, SCORE), {"wieght": WEIGHT}, "Did you mean 'weight'"),
        (("f1", CLASSES, TRUTH), {}, "for each class"),
        (("log_loss", TRUTH, CHANCES), {}, "2 classes"),
        ((metrics.f1_score, TRUTH, SCORE), {}, "Give a name"),
        (("f1", [], []), {}, "no rows"),
    ],
)
def test_refusals_of_interval(arguments, options, says):
    with pytest.raises(fastevals.InputError, match=says):
        fastevals.interval(*arguments, **options)


LOG_LOSS = metrics.log_loss(CLASSES, CHANCES)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("prefix", ["", "p_"])
def test_columns_named_for_classes_are_matched_by_name(frame, prefix):
    for names in (WORDS, np.array([2, 0, 1]), np.array(["cb", "cc", "ca"])):
        scores = frame({f"{prefix}{n}": c for n, c in zip(names, CHANCES.T, strict=True)})
        found = fastevals.interval("log_loss", names[CLASSES], scores)
        assert found.value == pytest.approx(LOG_LOSS)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_columns_with_default_names_are_matched_by_position(frame):
    for names in ([1, 2, 3], [2, 0, 1]):
        found = fastevals.interval(
            "log_loss", np.take(names, CLASSES), frame(CHANCES), classes=names
        )
        assert found.value == pytest.approx(LOG_LOSS)


def test_the_order_of_an_enum_does_not_order_the_columns():
    labels = pl.Series(np.sort(WORDS)[CLASSES], dtype=pl.Enum(list(WORDS)))
    for form in (labels, labels.to_pandas()):
        assert fastevals.interval("log_loss", form, CHANCES).value == pytest.approx(LOG_LOSS)


@pytest.mark.parametrize("base", [enum.Enum, enum.StrEnum])
@pytest.mark.parametrize("form", [list, pd.Series])
def test_members_of_an_enum_are_their_values(base, form):
    kinds = list(base("Kind", {"GOOD": "good", "BAD": "bad"}))
    found = fastevals.interval("roc_auc", form([kinds[y] for y in TRUTH]), SCORE, positive=kinds[1])
    assert found == fastevals.interval("roc_auc", TRUTH, SCORE)


@pytest.mark.filterwarnings("ignore::fastevals.InputWarning")
def test_masked_values_are_missing():
    hidden = np.arange(200) < 50
    found = fastevals.interval("roc_auc", np.ma.array(TRUTH, mask=hidden), SCORE)
    assert found.value == pytest.approx(metrics.roc_auc_score(TRUTH[50:], SCORE[50:]))
    chances = np.ma.array(CHANCES, mask=np.tile(hidden, (3, 1)).T)
    found = fastevals.interval("log_loss", CLASSES, chances, missing_score="drop")
    assert found.value == pytest.approx(metrics.log_loss(CLASSES[50:], CHANCES[50:]))


@pytest.mark.parametrize(
    ("y_true", "y_score", "says"),
    [
        ([0, [1, 0]], [0.1, 0.2], "rows of y_true differ"),
        ([0, 1], [[0.1, 0.9], [0.2]], "rows of y_score differ"),
        (["a", "b"], pd.DataFrame({"b": [0.1, 0.8], "A": [0.9, 0.2]}), "none for 'a'"),
    ],
)
def test_ragged_or_misnamed_arrays_are_refused(y_true, y_score, says):
    with pytest.raises(fastevals.InputError, match=says):
        fastevals.interval("log_loss", y_true, y_score)

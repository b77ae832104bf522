"""Predictions in the shapes that other tools write give the tables of a plain log."""

import json

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import fastevals

pytestmark = pytest.mark.filterwarnings("ignore::fastevals.InputWarning")

RANDOM = np.random.default_rng(0)
ROWS = 30


def run(log, **options):
    return fastevals.evaluate(log, **{"label": "y", "resamples": 0} | options)


def same(found, expected, ignoring=("model",)):
    assert_frame_equal(found.metrics.drop(ignoring), expected.metrics.drop(ignoring))


def refusal(log, **options):
    with pytest.raises(fastevals.InputError) as raised:
        run(log, **options)
    return str(raised.value)


def scored(classes):
    chances = RANDOM.dirichlet([1] * len(classes), ROWS).round(3)
    chances[0] = np.eye(len(classes))[1]
    wide = {f"p_{name}": chances[:, at] for at, name in enumerate(classes)}
    return pl.DataFrame({"y": np.resize(classes, ROWS), **wide}), chances


def spark(row, is_sparse):
    if not is_sparse:
        return {"type": 1, "size": None, "indices": None, "values": row.tolist()}
    (at,) = row.nonzero()
    return {"type": 0, "size": len(row), "indices": at.tolist(), "values": row[at].tolist()}


def labelled(row, classes):
    return [{"label": classes[at], "prob": float(row[at])} for at in row.argsort()]


SHAPES = {
    "array": lambda chances, _: chances,
    "lists": lambda chances, _: chances.tolist(),
    "spark": lambda chances, _: [spark(row, at % 2 == 0) for at, row in enumerate(chances)],
    "json": lambda chances, _: [json.dumps(row) for row in chances.tolist()],
    "numpy's print": lambda chances, _: list(map(str, chances)),
    "labelled": lambda chances, classes: [labelled(row, classes) for row in chances],
    "python's print": lambda chances, classes: [str(labelled(row, classes)) for row in chances],
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("classes", [["0", "1"], ["0", "1", "2"], ["oak", "ash", "elm"]])
def test_all_the_scores_in_one_column(shape, classes):
    wide, chances = scored(classes)
    log = {"y": wide["y"], "p": SHAPES[shape](chances, classes)}
    is_named = classes[0] == "0" or shape in ("labelled", "python's print")
    order = {} if is_named else {"classes": classes}
    metrics = {"metric": ["accuracy", "log_loss"]}
    same(
        run(log, class_scores="p", **order, **metrics),
        run(wide, class_scores="p_{class}", **metrics),
    )
    sides = {"positive": classes[1], "negative": classes[::2]}
    same(run(log, score="p", **order, **sides), run(wide, score=f"p_{classes[1]}", **sides))


def test_a_list_of_one_is_the_score():
    wide, chances = scored(["0", "1"])
    same(run({"y": wide["y"], "p": chances[:, 1:]}, score="p"), run(wide, score="p_1"))


@pytest.mark.parametrize(
    ("p", "options", "says"),
    [
        ([[0.1, 0.9], [0.5, 0.4, 0.1]], {"class_scores": "p"}, "one score for each"),
        ([[0.1, 0.9], [0.6, 0.4]], {"score": "p", "positive": "b"}, "--classes"),
        ([[0.1, 0.9], [0.6, 0.4]], {"class_scores": "p"}, "--classes"),
        (["[0.1, 0.9]", "[0.6, oops]"], {"score": "p"}, "'oops'"),
        (["[0.1, 0.9]", "0.4"], {"score": "p"}, "no list"),
        ([0.1, 0.9], {"class_scores": "p"}, "a list of scores"),
        (
            [[{"label": "b", "score": 0.9}], [{"label": "a", "score": 0.8}]],
            {"score": "p", "positive": "b"},
            "missing",
        ),
    ],
)
def test_lists_that_leave_a_doubt_are_refused(p, options, says):
    assert says in refusal({"y": ["b", "a"], "p": p}, **options)


def test_the_classes_1_and_2_are_not_taken_for_positions():
    log = {"y": [1, 2], "p": [[0.9, 0.1], [0.2, 0.8]]}
    assert "--classes" in refusal(log, score="p", positive=1)
    assert (
        run(log, score="p", positive=1, classes="1,2", metric="accuracy").metrics["value"][0] == 1
    )


@pytest.mark.parametrize(
    "stray",
    [
        lambda wide: wide["y"],
        lambda wide: wide["y"] == "ash",
        lambda wide: (wide["y"] == "ash").cast(int),
        lambda wide: wide.select(pl.max_horizontal("^p_.*$")).to_series(),
        lambda wide: wide["p_ash"] * 90,
    ],
)
def test_a_column_that_matches_by_chance_is_no_class(stray):
    wide, _ = scored(["ash", "elm"])
    log = wide.with_columns(p_class=stray(wide))
    same(*(run(each, class_scores="p_{class}") for each in (log, wide)))


@pytest.mark.parametrize("transform", [lambda p: p, np.round, np.sqrt, lambda p: np.log(p + 0.01)])
def test_a_class_that_no_label_has_stays_one(transform):
    wide, _ = scored(["ash", "elm", "oak"])
    log = {name: transform(wide[name].to_numpy()[wide["y"] != "oak"]) for name in wide.columns[1:]}
    log["y"] = wide["y"].filter(wide["y"] != "oak")
    options = {"class_scores": "p_{class}", "metric": "accuracy"}
    assert "oak" in run(log, **options).confusion["predicted"]


def test_class_columns_may_be_in_another_case():
    wide, _ = scored(["ash", "Elm", "oak"])
    log = wide.rename(lambda name: name if name == "y" else name.upper())
    for options in ({}, {"classes": "ash,Elm,oak"}):
        same(run(log, class_scores="p_{class}", **options), run(wide, class_scores="p_{class}"))


@pytest.mark.parametrize(
    ("y", "p", "options"),
    [
        ([0, 1, 2], ["LABEL_0", "LABEL_1", "LABEL_2"], {}),
        ([0, 1, 2], ["LABEL_0", "LABEL_1", "LABEL_2"], {"task": "multiclass"}),
        (["fraud", "fraud"], [1, 1], {"positive": "fraud"}),
    ],
)
def test_labels_and_predictions_must_share_a_class(y, p, options):
    assert "share no class" in refusal({"y": y, "p": p}, prediction="p", **options)


def test_a_model_may_still_be_always_wrong():
    found = run({"y": [0, 0], "p": [1, 1]}, prediction="p", metric="accuracy")
    assert found.metrics["value"].item() == 0

"""What users' programs and folders depend on. Add to these lists, and never take from them."""

import inspect
import shutil
from importlib.resources import files
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import fastevals
from fastevals.cli.app import run
from fastevals.commands import COMMANDS
from fastevals.metrics import REGISTRY

DATA = Path(__file__).parent / "data"
# Each config lies beside the folder that a release wrote from it.
CONFIGS = sorted([*DATA.glob("format-*/*.toml"), *DATA.glob("release-*/*.toml")])
NAMES = "InputError InputWarning Result Splitter cross_predict evaluate folds load split thresholds"
NAMES += " interval rank monitor discover explain"
OPTIONS = {
    "evaluate": """
        label score prediction class_scores classes task threshold positive negative metric by
        max_slices where count weight amount profit missing_score resamples confidence seed
        interval stratify cluster baseline test curves labels id listed unlisted time since until
        mature_after as_of timezone date_format encoding require require_each min_positives
        threads scheduler config out report json quiet""",
    "thresholds": """
        label score positive negative by max_slices where count weight amount profit missing_score
        resamples seed stratify cluster labels id listed unlisted time since until mature_after
        as_of timezone date_format encoding maximize minimize subject_to threads scheduler config
        out report json quiet""",
    "folds": """
        label score prediction class_scores classes task threshold positive negative metric by
        max_slices where count weight amount profit missing_score confidence seed cluster baseline
        test labels id listed unlisted time since until mature_after as_of timezone date_format
        encoding fold repeat role test_fraction threads scheduler config out report json quiet""",
    "split": """
        label seed stratify cluster id time as_of timezone date_format encoding scheme k repeats
        fractions threads config out json quiet""",
}
METRICS = """
    accuracy error_rate balanced_accuracy harmonic_accuracy precision recall specificity fpr fnr
    npv f1 fbeta@beta mcc cohen_kappa prevalence alert_rate profit mean_profit amount_recall
    log_loss brier ece@bins roc_auc average_precision gini ks partial_auc@max_fpr precision_macro
    precision_micro precision_weighted recall_macro recall_micro recall_weighted f1_macro f1_micro
    f1_weighted fbeta_macro@beta fbeta_micro@beta fbeta_weighted@beta roc_auc_ovr
    roc_auc_ovr_weighted roc_auc_ovo average_precision_macro top_k_accuracy@k recall@fpr
    recall@precision precision@recall precision@k recall@k mae mse rmse r2 mape bias
    misclassification_rate ppv tpr sensitivity tnr kappa brier_score auc auroc ap
"""
TABLES = {
    "metrics": "model metric class_label value lower upper std_error method rows positives status",
    "confusion": "model actual predicted count weight",
    "comparison": """model baseline metric class_label difference lower upper method test statistic
        p_value p_adjusted status""",
    "curves": "model threshold tp fp fn tn precision recall fpr",
    "gates": "model rule metric class_label value lower upper verdict status",
    "thresholds": "model objective threshold value corrected_value tp fp fn tn status",
    "folds": "model repeat fold metric class_label value rows positives status",
    "summary": "model metric class_label estimator value std lower upper folds status",
    "contrasts": """model metric class_label reference difference lower upper ratio ratio_lower
        ratio_upper method p_value p_adjusted status""",
    "calibration": "model class_label rows predicted observed lower upper",
    "draws": "model metric class_label resample value",
    "sweep": "model objective threshold value lower upper tp fp fn tn is_chosen is_near_best",
    "series": """model metric class_label period value expected expected_lower expected_upper rows
        positives status""",
    "changes": "model metric class_label since detected until before after",
    "standings": "model metric class_label rank best_rank worst_rank",
    "incidents": "model incident kind metric before after since detected until state",
    "explanation": "model metric column rank part effect lower upper",
    "contributions": """model metric column key rule part effect lower upper rows_before rows_after
        value_before value_after""",
    "discoveries": "model metric rank rule rows positives value lower upper rest p_adjusted",
    "ranks": """model datasets mean_value mean_rank baseline p_value p_adjusted friedman_p
        critical_difference""",
    "audit": "reason rows",
    "splits": "row id repeat fold role count",
}
# What follows from a statistical method, which a later release may improve.
INFERRED = """lower upper std_error method test statistic p_value p_adjusted corrected_value
    ratio_lower ratio_upper is_near_best expected expected_lower expected_upper"""
INFERRED_TABLES = ("draws", "changes")
VERDICTS = {"evaluate": "pass", "monitor": "fail"}


def test_the_public_names():
    assert sorted(fastevals.__all__) == sorted([*NAMES.split(), "__version__"])
    assert issubclass(fastevals.InputError, ValueError)
    assert files("fastevals").joinpath("py.typed").is_file()


@pytest.mark.parametrize(
    ("function", "parameters"),
    [
        (fastevals.load, "folder"),
        (fastevals.Result.write, "self folder report"),
        (fastevals.Splitter, "scheme k repeats stratify seed fractions gap"),
        (fastevals.cross_predict, "models X y splitter groups positive"),
    ],
)
def test_the_signatures(function, parameters):
    assert list(inspect.signature(function).parameters) == parameters.split()


@pytest.mark.parametrize("command", OPTIONS)
def test_the_options(command):
    assert set(COMMANDS[command].options) >= set(OPTIONS[command].split())


def test_the_metrics():
    aliases = {alias for metric in REGISTRY.values() for alias in metric.aliases}
    assert set(METRICS.split()) <= set(REGISTRY) | aliases


@pytest.mark.parametrize("config", CONFIGS, ids=lambda path: f"{path.parent.name} {path.stem}")
def test_a_stored_folder_loads_and_its_config_gives_the_same_tables(config, tmp_path):
    command, folder = config.stem, config.with_suffix("")
    kept, fresh = fastevals.load(folder), getattr(fastevals, command)(config=config)
    assert set(kept.tables) == {path.stem for path in folder.iterdir()}
    assert kept.verdict == fresh.verdict == VERDICTS.get(command)
    assert str(kept)
    for name, table in kept.tables.items():
        own = [column for column in table.columns if column not in ("slicing", "by_g", "as_of")]
        assert own == TABLES[name].split()
        assert fresh.tables[name].schema == table.schema
        if name not in INFERRED_TABLES:
            counted = pl.exclude(INFERRED.split())
            assert_frame_equal(fresh.tables[name].select(counted), table.select(counted))
    assert run(["report", str(shutil.copytree(folder, tmp_path / "copy"))]) == 0


def test_every_released_command_has_a_stored_folder():
    stored = {config.stem for config in CONFIGS if config.parent.name == "release-0.2.0"}
    assert stored == {"evaluate", "monitor", "discover", "thresholds", "folds", "split", "rank"}

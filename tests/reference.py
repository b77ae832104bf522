"""Every metric once more, from scikit-learn or from a plain loop over rows."""

from itertools import permutations

import numpy as np
from scipy.stats import hmean
from sklearn import metrics as sk

from tests.samples import CLASSES

NAN = {"zero_division": np.nan}


def binary(log, model, weight):
    y, s, amount = (log[name].to_numpy() for name in ("label", model, "amount"))
    p, w = (s >= 0.5).astype(int), {"sample_weight": weight}
    fpr, tpr, _ = sk.roc_curve(y, s, drop_intermediate=False, **w)
    precision, recall, _ = (v[:-1] for v in sk.precision_recall_curve(y, s, **w))
    earned = np.select([y & p == 1, p == 1, y == 1], [amount - 5, -5, -amount / 2])
    precise_enough = recall[precision >= 0.6 - 1e-12]
    return {
        **_of_classes(y, p, weight),
        **{name: value[1] for name, value in _per_class(y, p, weight, [0, 1]).items()},
        **_of_profit(earned, weight),
        "amount_recall": (weight * amount * y * p).sum() / (weight * amount * y).sum(),
        "roc_auc": sk.roc_auc_score(y, s, **w),
        "gini": 2 * sk.roc_auc_score(y, s, **w) - 1,
        "average_precision": sk.average_precision_score(y, s, **w),
        "ks": np.abs(tpr - fpr).max(),
        "partial_auc@max_fpr=0.3": sk.roc_auc_score(y, s, max_fpr=0.3, **w),
        "recall@fpr=0.25": tpr[fpr <= 0.25 + 1e-12].max(),
        "recall@precision=0.6": precise_enough.max() if len(precise_enough) else np.nan,
        "precision@recall=0.5": precision[recall >= 0.5 - 1e-12].max(),
        "precision@k=7": _positives_in_top(y, s, weight, 7) / min(7, weight.sum()),
        "recall@k=7": _positives_in_top(y, s, weight, 7) / (weight * y).sum(),
        "log_loss": sk.log_loss(y, s, **w),
        "brier": sk.brier_score_loss(y, s, **w),
        "ece@bins=4": _calibration_error(y, s, weight, bins=4),
        "mean_score": np.average(s, weights=weight),
    }


def multiclass(log, model, weight):
    y = np.searchsorted(CLASSES, log["label"].to_numpy())
    s = log.select(model.replace("{class}", name) for name in CLASSES).to_numpy()
    p, w, labels = s.argmax(axis=1), {"sample_weight": weight}, range(len(CLASSES))
    cells = [(y == 0) & (p == 0), (y == 0) & (p == 1), (y == 2) & (p == 3)]
    averages = {
        title.format(average): function(y, p, average=average, zero_division=0, **settings, **w)
        for average in ("macro", "micro", "weighted")
        for title, function, settings in (
            ("precision_{}", sk.precision_score, {}),
            ("recall_{}", sk.recall_score, {}),
            ("f1_{}", sk.f1_score, {}),
            ("jaccard_{}", sk.jaccard_score, {}),
            ("fbeta_{}@beta=2", sk.fbeta_score, {"beta": 2}),
        )
    }
    pairs = [(a, np.isin(y, (a, b))) for a, b in permutations(labels, 2)]
    return {
        **_of_classes(y, p, weight),
        **_per_class(y, p, weight, labels),
        **_of_profit(np.select(cells, [log["amount"].to_numpy(), -3, 7]), weight),
        **averages,
        "roc_auc_ovr": sk.roc_auc_score(y, s, multi_class="ovr", **w),
        "roc_auc_ovr_weighted": sk.roc_auc_score(y, s, multi_class="ovr", average="weighted", **w),
        "roc_auc_ovo": np.mean(
            [sk.roc_auc_score(y[i] == a, s[i, a], sample_weight=weight[i]) for a, i in pairs]
        ),
        "average_precision_macro": sk.average_precision_score(y, s, **w),
        "top_k_accuracy@k=2": sk.top_k_accuracy_score(y, s, k=2, **w),
        "log_loss": sk.log_loss(y, s, **w),
        "brier": sk.brier_score_loss(y, s, **w),
    }


def regression(log, model, weight):
    y, p, w = log["label"].to_numpy(), log[model].to_numpy(), {"sample_weight": weight}
    return {
        "mae": sk.mean_absolute_error(y, p, **w),
        "mse": sk.mean_squared_error(y, p, **w),
        "rmse": sk.root_mean_squared_error(y, p, **w),
        "r2": sk.r2_score(y, p, **w),
        "mape": sk.mean_absolute_percentage_error(y, p, **w),
        "explained_variance": sk.explained_variance_score(y, p, **w),
        "msle": sk.mean_squared_log_error(y, p, **w) if min(*y, *p) > -1 else np.nan,
        "pinball@alpha=0.9": sk.mean_pinball_loss(y, p, alpha=0.9, **w),
        "tweedie_deviance@power=0": sk.mean_tweedie_deviance(y, p, power=0, **w),
        "bias": np.average(p - y, weights=weight),
    }


REFERENCES = {"binary": binary, "multiclass": multiclass, "regression": regression}


def _of_classes(y, p, weight):
    w = {"sample_weight": weight}
    return {
        "accuracy": sk.accuracy_score(y, p, **w),
        "error_rate": sk.zero_one_loss(y, p, **w),
        "balanced_accuracy": sk.balanced_accuracy_score(y, p, **w),
        "harmonic_accuracy": hmean(sk.recall_score(y, p, average=None, **w)),
        "mcc": sk.matthews_corrcoef(y, p, **w) if len(set(p)) > 1 else np.nan,
        "cohen_kappa": sk.cohen_kappa_score(y, p, **w),
    }


def _per_class(y, p, weight, labels):
    w = {"sample_weight": weight, "labels": labels}
    tn, fp, fn, tp = sk.multilabel_confusion_matrix(y, p, **w).reshape(-1, 4).T
    w |= {"average": None, **NAN}
    with np.errstate(invalid="ignore"):
        return {
            "precision": sk.precision_score(y, p, **w),
            "recall": sk.recall_score(y, p, **w),
            "f1": sk.f1_score(y, p, **w),
            "fbeta@beta=2": sk.fbeta_score(y, p, beta=2, **w),
            "jaccard": sk.jaccard_score(y, p, **w | {"zero_division": 0}),
            "positive_likelihood_ratio": _ratio(tp / (tp + fn), fp / (tn + fp)),
            "negative_likelihood_ratio": _ratio(fn / (tp + fn), tn / (tn + fp)),
            "specificity": tn / (tn + fp),
            "fpr": fp / (tn + fp),
            "fnr": fn / (tp + fn),
            "npv": tn / (tn + fn),
            "prevalence": (tp + fn) / weight.sum(),
            "alert_rate": (tp + fp) / weight.sum(),
        }


def _ratio(above, below):
    return above / np.where(below > 0, below, np.nan)


def _of_profit(earned, weight):
    return {"profit": earned @ weight, "mean_profit": np.average(earned, weights=weight)}


def _positives_in_top(y, s, weight, k):
    found = 0
    for score in sorted(set(s), reverse=True):
        tied = weight[s == score].sum()
        found += (weight * y)[s == score].sum() * min(1, k / tied)
        k = max(0, k - tied)
    return found


def _calibration_error(y, s, weight, bins):
    number = np.maximum(np.ceil(s * bins), 1)
    return sum(abs((weight * (y - s))[number == n].sum()) for n in set(number)) / weight.sum()

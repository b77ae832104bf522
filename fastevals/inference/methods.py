"""Which interval and which test a metric gets, and which resamples those need."""

from collections.abc import Iterable

from fastevals.errors import InputError, suggest
from fastevals.inference.design import Design
from fastevals.inference.sample import Draw
from fastevals.metrics import Metric, Source

TESTS = ("auto", "bootstrap", "mcnemar", "delong")
MANY_UNDEFINED = 0.05  # of the resamples
FEW = 30  # rows of the rarer class, or clusters, below which large-sample methods fail


def automatic_draw(metric: Metric, design: Design) -> Draw:
    """A sum of unbounded values has no worst row that a pseudo-row could stand for."""
    if metric.terms and metric.source is not Source.AMOUNT:
        return Draw.PLAIN
    is_per_class = metric.per_class and not design.is_binary
    return Draw.SMOOTHED_EACH_CLASS if is_per_class else Draw.SMOOTHED


def interval_draw(metric: Metric, design: Design) -> Draw | None:
    if not design.resamples or design.interval in ("wilson", "delong"):
        return None
    return automatic_draw(metric, design) if design.interval == "auto" else Draw.PLAIN


def is_accelerated(metric: Metric, design: Design) -> bool:
    """Whether its interval is BCa, plain or expanded, which takes a jackknife."""
    return design.interval in ("auto", "bca") and interval_draw(metric, design) is Draw.PLAIN


def paired_test(metric: Metric, design: Design) -> str | None:
    if design.test == "auto":
        return metric.test if design.is_plain else "bootstrap"
    return design.test


def alike(metrics: Iterable[Metric], design: Design) -> list[list[Metric]]:
    """The metrics in groups that get the same interval, the same doubts and the same test."""
    groups: dict[object, list[Metric]] = {}
    for metric in metrics:
        test = metric.test if design.test else None
        treatment = automatic_draw(metric, design), metric.holds_from, metric.is_flattered, test
        groups.setdefault(treatment, []).append(metric)
    return list(groups.values())


def draws(metrics: Iterable[Metric], design: Design, is_paired: bool) -> dict[Draw, list[Metric]]:
    needed: dict[Draw, list[Metric]] = {}
    for metric in metrics if design.resamples else ():
        is_tested = is_paired and paired_test(metric, design) == "bootstrap"
        for_test = automatic_draw(metric, design) if is_tested else None
        for draw in dict.fromkeys((interval_draw(metric, design), for_test)):
            if draw:
                needed.setdefault(draw, []).append(metric)
    return needed


def check_methods(metrics: Iterable[Metric], design: Design) -> None:
    """Refuse a method by name where it does not fit. Only a comparison has a `design.test`."""
    if design.test not in (None, *TESTS):
        raise InputError(
            f"evaluate has no --test {design.test}. {suggest(design.test, TESTS, 'tests')}"
        )
    if design.stratify and (design.is_clustered or not design.classes):
        why = "a cluster can hold several" if design.classes else "a regression has none"
        raise InputError(f"--stratify draws within classes, and {why}. Leave it out.")
    for flag, method in (("--interval", design.interval), ("--test", design.test)):
        if unfit := _unfit_design(method, design):
            raise InputError(f"{flag} {method} does not fit {unfit}. Use {flag} auto.")
        for metric in metrics:
            if scope := _scope_without(metric, method):
                raise InputError(
                    f"{flag} {method} does not fit {metric.title}: it is for {scope}. "
                    f"Use {flag} auto, or choose other metrics with --metric."
                )


def _unfit_design(method: str | None, design: Design) -> str | None:
    if method in ("wilson", "delong", "mcnemar") and not design.is_plain:
        return "--weight" if design.is_weighted else "--cluster"
    if method == "wilson" and (design.stratify or design.test):
        return "--stratify" if design.stratify else "the difference from a --baseline"
    return None


def _scope_without(metric: Metric, method: str | None) -> str | None:
    """What the method is for, if the metric is not among it."""
    scopes = {
        "wilson": (metric.proportion is not None, "proportions, such as recall and accuracy"),
        "delong": (metric.test == "delong", "roc_auc"),
        "mcnemar": (metric.test == "mcnemar", "accuracy and error_rate"),
        "bca": (metric.source is not Source.CURVE, "smooth metrics, as it needs the jackknife"),
    }
    fits, scope = scopes.get(method or "", (True, None))
    return None if fits else scope

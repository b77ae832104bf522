"""The columns of a user's own sums: each expression, as it reads for each model."""

import re
from collections.abc import Sequence

from fastevals.cells.sums import Summands
from fastevals.count.models import Model
from fastevals.errors import Note
from fastevals.metrics import Metric
from fastevals.read import Column
from fastevals.read.columns import match

_WORD = re.compile(r"""'[^']*'|"((?:[^"]|"")*)"|\b([^\W\d][\w.]*)\b(?!\s*\()""")


def summand_columns(
    metrics: Sequence[Metric], models: Sequence[Model], names: Sequence[str]
) -> tuple[dict[str, Column], list[Note]]:
    """Return the columns that the user's own metrics sum, under our names, and notes on them.

    `names` are the log's columns.
    """
    columns, notes = {}, list[Note]()
    differ = len({model.sources for model in models}) > 1  # in a long log, their rows do
    for metric in metrics:
        if not isinstance(summands := metric.statistic.columns, Summands):
            continue
        word = _word_for_model(" ".join(summands.expressions), models, names)
        option = "gain" if metric.better == "higher" else "loss"
        for model in models:
            for name, text in zip(summands.columns(model.key), summands.expressions, strict=True):
                columns[name] = Column(
                    _for_model(text, word, model), "sql", option, model=model.stored[0].model
                )
        if differ and word is None:
            notes.append(
                Note(
                    f"{metric.title} is the same for every model. To compare them, write the word "
                    "score, prediction or value for a model's own column."
                )
            )
        elif differ and word not in ("score", "prediction", "value"):
            notes.append(
                Note.remark(f"In {metric.title}, {word!r} stands for each model's own column.")
            )
    return columns, notes


def _word_for_model(text: str, models: Sequence[Model], names: Sequence[str]) -> str | None:
    """Return the word that stands for a model's column in the text, if it has just one.

    That is `score`, `prediction`, or the column of one model.
    """
    if any(model.kind == "class_scores" for model in models):
        return None
    words = {found[1] or found[2] for found in _WORD.finditer(text)} - {None}
    sources = {match(model.sources[0], names) for model in models} - {None}
    kinds = {model.kind for model in models}
    if generic := [w for w in sorted(words) if w in kinds and match(w, names) in (None, *sources)]:
        return generic[0]
    named = [word for word in words if match(word, names) in sources]
    return named[0] if len(named) == 1 else None


def _for_model(text: str, word: str | None, model: Model) -> str:
    if word in (None, model.sources[0]):
        return text
    column = '"' + model.sources[0].replace('"', '""') + '"'
    return _WORD.sub(lambda found: column if word in found.groups() else found[0], text)

"""The cells of --profit."""

from collections.abc import Sequence
from dataclasses import dataclass

from fastevals.count.task import Binary, Task
from fastevals.errors import InputError, suggest
from fastevals.read.classes import class_of

_OUTCOMES = {"tp": (1, 1), "fp": (0, 1), "fn": (1, 0), "tn": (0, 0)}
_ARROW = "->"


@dataclass(frozen=True)
class Payoff:
    cell: str
    expression: str
    column: str  # its name inside our frames


def payoffs_of(texts: Sequence[str]) -> tuple[Payoff, ...]:
    payoffs = []
    for number, text in enumerate(texts):
        # A class may hold = too, as in >=50K, so the expression starts at the first = after it.
        start = 0 if text.split("=")[0].strip().lower() in _OUTCOMES else text.find(_ARROW)
        ends = [
            i for i in range(start + 2, len(text)) if text[i] == "=" and text[i - 1] not in "<>"
        ]
        if start < 0 or not ends or not text[ends[0] + 1 :].strip():
            raise InputError(
                f"Cannot read --profit {text!r}. Write CELL=EXPR, where CELL is tp, fp, fn, tn or "
                "ACTUAL->PREDICTED, as in 'tp=amount - 5'."
            )
        payoffs.append(Payoff(text[: ends[0]].strip(), text[ends[0] + 1 :], f"profit{number}"))
    return tuple(payoffs)


def by_outcome(payoffs: Sequence[Payoff], task: Task) -> dict[tuple[int, int], Payoff]:
    """Return each payoff under the numbers of its actual and its predicted class."""
    found: dict[tuple[int, int], Payoff] = {}
    for payoff in payoffs:
        outcome = _outcome(payoff.cell, task)
        if outcome in found:
            raise InputError(
                f"--profit gives one cell twice, as {found[outcome].cell!r} and {payoff.cell!r}. "
                "Keep one."
            )
        found[outcome] = payoff
    return found


def _outcome(cell: str, task: Task) -> tuple[int, int]:
    if _ARROW not in cell:
        if not task.is_binary:
            raise InputError(
                f"--profit {cell} needs a positive class. Name one with --positive, or write the "
                "cell as ACTUAL->PREDICTED."
            )
        return _OUTCOMES[cell.lower()]
    actual, _, predicted = cell.partition(_ARROW)
    return task.number(actual), task.number(predicted)


def check_payoffs(payoffs: Sequence[Payoff], task: Task) -> None:
    """Refuse a cell that is not the task's, once its classes are known."""
    known = (task.pooled if isinstance(task, Binary) else ()) or task.names
    classes = {*map(class_of, known), *(["-1"] if task.names == ("0", "1") else [])}
    for cell in (payoff.cell for payoff in payoffs if _ARROW in payoff.cell):
        for name in cell.split(_ARROW, 1):
            if class_of(name) not in classes:
                raise InputError(
                    f"--profit {cell!r} names no class of the log. "
                    f"{suggest(name.strip(), known, 'classes')} "
                    "A class that some nights lack can be listed in --classes."
                )
    by_outcome(payoffs, task)

"""What a cell records of a model. Rows that agree in it are all the same to a metric."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from fastevals.counting.cuts import Cuts
from fastevals.counting.models import Model
from fastevals.counting.rows import Rows
from fastevals.metrics import Source
from fastevals.tallies import Array, numbered


class Trait(Enum):
    PREDICTED = auto()
    PLACE = auto()  # in each ranking
    SCORE = auto()  # of each class
    PROFIT = auto()
    CAUGHT = auto()
    PAYOFFS = auto()  # with an alert and without
    AMOUNT = auto()


_TRAITS = {
    Source.CONFUSION: (Trait.PREDICTED,),
    Source.REGRESSION: (Trait.PREDICTED,),
    Source.RANKING: (Trait.PLACE,),
    Source.CURVE: (Trait.PLACE,),
    Source.ONE_VS_REST: (Trait.PLACE,),
    Source.ONE_VS_ONE: (Trait.PLACE,),
    Source.PROBABILITY: (Trait.SCORE,),
    Source.PROFIT: (Trait.PROFIT,),
    Source.AMOUNT: (Trait.AMOUNT, Trait.CAUGHT),
}


@dataclass(frozen=True)
class Order:
    """A table of cells to be counted: of one model, or of it crossed with its baseline."""

    traits: tuple[Trait, ...]
    models: tuple[Model, ...]

    @property
    def needs_scores(self) -> bool:
        return Trait.PLACE in self.traits or Trait.SCORE in self.traits


def order_for(source: Source, *models: Model) -> Order:
    return Order(_TRAITS[source], models)


def columns_of(trait: Trait, model: Model, rows: Rows) -> dict[str, Array]:
    """A trait that is the same in every slicing."""
    match trait:
        case Trait.PREDICTED:
            return {"predicted": rows.predicted(model)}
        case Trait.SCORE:
            return numbered("score", rows.scores(model))
        case Trait.PROFIT:
            return {"profit": rows.profit(rows.predicted(model))}
        case Trait.CAUGHT:
            return {"caught": rows.amount * rows.predicted(model)}
        case Trait.PAYOFFS:
            return {"alert": rows.profit(1), "quiet": rows.profit(0)}
        case _:
            return {"amount": rows.amount}


def places_of(scores: list[Array], cuts: Cuts, slices: Array, actual: Array) -> dict[str, Array]:
    positives = [1] if len(scores) == 1 else range(len(scores))
    places = [
        cuts.places(slices, ranking, scores[ranking], np.equal(actual, positive))
        for ranking, positive in enumerate(positives)
    ]
    return numbered("place", places)

"""What a sufficient statistic must say."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from fastevals.arrays import Array, Floats
from fastevals.cells.accumulators import Accumulator, Formula
from fastevals.cells.cells import Cells, Side
from fastevals.cells.design import Design
from fastevals.cells.priors import Prior, PseudoRows


class ModelRows(Protocol):
    """A batch of rows, as one model saw them."""

    @property
    def model_key(self) -> str:
        """The model's name inside our frames."""

    @property
    def predicted(self) -> Array: ...

    @property
    def scores(self) -> Floats:
        """The positive class's scores, or each class's on a second axis."""

    @property
    def rank_bins(self) -> Array:
        """Where each score lies in its slice's ranking."""

    @property
    def profit(self) -> Floats: ...

    @property
    def payoffs(self) -> tuple[Floats, Floats]:
        """The profit with an alert, and without."""

    @property
    def amount(self) -> Floats: ...

    def numbers(self, name: str) -> Floats:
        """Return one of the plan's columns as numbers."""


GroupingKey = Callable[[ModelRows], Side]


@dataclass(frozen=True)
class Statistic:
    """All that one kind of metric needs of the rows. Its metrics share cells and resamples."""

    columns: GroupingKey  # what tells its cells apart, beside the slice and the label
    accumulator: Callable[[Cells, int, Design, Sequence[Formula]], Accumulator]
    # A sum of unbounded values has no worst row that a pseudo-row could stand for.
    prior: Callable[[PseudoRows], Prior] | None = None
    # The cells of a model that knows nothing, against which .632+ measures overfitting.
    chance: Callable[[Cells, Design, Formula], Cells] | None = None
    # Beyond a prediction. All but the first three are options.
    needs: Literal["ranks", "scores", "order", "profit", "amount", "per", "repeat"] | None = None
    has_jackknife: bool = True

    @property
    def is_sum(self) -> bool:
        """Whether the statistic adds up over rows, and so over slices too."""
        return self.needs not in ("ranks", "order", "per")

    @property
    def needs_scores(self) -> bool:
        return self.needs in ("ranks", "scores", "per")

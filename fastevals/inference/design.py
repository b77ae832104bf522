"""How the rows were drawn, and what is asked about them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Design:
    classes: int  # 0 in a regression
    is_binary: bool
    is_weighted: bool = False
    is_clustered: bool = False
    stratify: bool = False
    resamples: int = 0
    confidence: float = 0.95
    interval: str = "auto"
    test: str | None = None

    @property
    def is_plain(self) -> bool:
        """Whether the rows are independent and alike, as the textbook formulas assume."""
        return not (self.is_weighted or self.is_clustered)

    @property
    def tail(self) -> float:
        return (1 - self.confidence) / 2

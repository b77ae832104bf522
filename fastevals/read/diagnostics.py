"""What a first pass notices about a log, beyond its values."""

from collections.abc import Sequence
from dataclasses import dataclass, field


@dataclass
class Diagnostics:
    """The notes that one thread or worker has taken."""

    notes: set[str] = field(default_factory=set)

    @classmethod
    def merge(cls, collected: Sequence["Diagnostics"]) -> "Diagnostics":
        return cls({note for each in collected for note in each.notes})

    def add(self, other: "Diagnostics") -> None:
        self.notes |= other.notes

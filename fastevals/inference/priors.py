"""The pseudo-rows of the automatic interval.

A bootstrap can only repeat what it saw: three frauds caught of three give three of three in every
resample. So each class gets a fraction of a row that the model gets right, and of one that it gets
wrong. For a pair of models, these are rows that one gets right and the other wrong.
docs/intervals.md has the coverage that these sizes give.
"""

from functools import partial

import numpy as np

from fastevals.inference.design import Design
from fastevals.inference.evidence import Evidence, evidence_of
from fastevals.inference.preparing import Prior
from fastevals.tallies import (
    ABOVE,
    PLACES,
    POSITIVE,
    Bools,
    Cells,
    Floats,
    Ints,
    Side,
    columns_named,
    numbered,
)

DIRICHLET_UP_TO = 256  # units; with more, whole counts are as smooth and ten times as fast
HALF = 0.5  # Jeffreys' prior for a proportion
SMALL_CLASS = 10  # rows
# A pseudo-row at a ranking's very end is extreme, so it fades as the rarer class grows.
FADED_AT, LASTING = 100, 0.25


def prior_of(cells: Cells, design: Design, evidence: Evidence, *, each_class: bool) -> Prior:
    """With `each_class`, every class is judged alone. Otherwise they share two classes' worth."""
    is_present = (evidence.mass > 0) | design.is_binary | each_class
    is_present[0] |= ~is_present.any(axis=0)
    slices, classes = (np.repeat(index, 2) for index in np.nonzero(is_present.T))
    is_right = np.arange(len(slices)) % 2 == 0  # by the first model; the second says the opposite
    weights = evidence.unit_mass()[classes, slices]
    is_paired, sizes = len(cells.sides) == 2, np.full(len(slices), HALF)

    if "predicted" in cells.sides[0]:
        said = partial(_predictions, slices, classes, design.classes)
        if design.is_binary and not is_paired:
            sizes, weights = _of_outcomes(cells, evidence)
        elif not is_paired:  # a class of a few rows mostly has an empty cell
            sizes = np.maximum(sizes, 1 - HALF * evidence.effective[classes, slices] / SMALL_CLASS)
    elif "caught" in cells.sides[0]:
        said = partial(_amounts, cells, slices, classes)
    else:
        said = partial(_ends, cells, slices, classes)
        # A row at opposite ends for two models is twice as extreme.
        sizes = _fading(evidence, slices, classes, is_right & (not is_paired)) / len(cells.sides)
    if not each_class:
        sizes *= np.minimum(1, 2 / is_present.sum(axis=0))[slices]

    sides = tuple(said(side, is_right ^ bool(side)) for side in range(len(cells.sides)))
    pseudo = Cells(slices, sizes, classes, weights, None, sides)[sizes > 0]
    is_last = pseudo.sides[0].get("place", np.zeros(len(pseudo))) >= PLACES
    return Prior(pseudo, is_last, evidence.units <= DIRICHLET_UP_TO)


def _predictions(slices: Ints, classes: Ints, count: int, side: int, is_right: Bools) -> Side:
    """A wrong prediction says the slice's next class, or any other where it has but one."""
    following = np.roll(classes, -2)
    is_last = (np.roll(slices, -2) != slices) | (following <= classes)
    rivals = np.where(is_last, classes[np.searchsorted(slices, slices)], following)
    rivals = np.where(rivals == classes, (classes + 1) % count, rivals)
    return {"predicted": np.where(is_right, classes, rivals)}


def _amounts(cells: Cells, slices: Ints, classes: Ints, side: int, is_right: Bools) -> Side:
    """A positive as large as the one that a random unit of money lies in."""
    total = cells.total(lambda page: page.mass * page.sides[side]["amount"])
    squares = cells.total(lambda page: page.mass * page.sides[side]["amount"] ** 2)
    amount = classes * (squares / np.maximum(total, 1e-300))[slices]
    return {"amount": amount, "caught": amount * is_right}


def _of_outcomes(cells: Cells, classes: Evidence) -> tuple[Floats, Floats]:
    """Sizes and weights for tn, fp, tp and fn, slice by slice. An empty cell gets a whole row."""
    outcomes = evidence_of(
        cells, 4, lambda page: 2 * page.actual + (page.actual != page.sides[0]["predicted"])
    )
    weights = np.repeat(classes.unit_mass(), 2, axis=0)
    if (
        cells.cluster is None
    ):  # an unseen cluster could fall wholly in one cell, whatever it holds now
        weights = outcomes.unit_mass(weights)
    sizes = np.maximum(HALF, 1 - HALF * outcomes.mass / weights)
    return sizes.T.ravel(), weights.T.ravel()


def _fading(evidence: Evidence, slices: Ints, classes: Ints, flatters: Bools) -> Floats:
    rarest = evidence.rarest[slices]
    # One heavy row above a light class moves its precision as much as if that class were small.
    lightest = np.where(evidence.mass > 0, evidence.mass, np.inf).min(axis=0)
    outweighed = (lightest / evidence.unit_mass())[classes, slices]
    sizes = HALF * np.maximum(0, 1 - np.minimum(rarest, outweighed) / FADED_AT)
    lasts = (evidence.effective[classes, slices] <= rarest) & ~flatters
    return np.asarray(np.maximum(sizes, LASTING * lasts))


def _ends(cells: Cells, slices: Ints, classes: Ints, side: int, is_right: Bools) -> Side:
    """Places at the top or the bottom of each ranking."""
    columns = columns_named("place", cells.sides[side])
    places = []
    for positive, column in enumerate(columns, start=len(columns) == 1):
        is_positive = classes == positive
        bottom = cells.highest(column)[slices] // PLACES + np.where(is_positive, 1, 2)
        steps = np.where(is_positive == is_right, 0, bottom)
        places.append(steps * PLACES + np.where(is_positive, POSITIVE, ABOVE))
    return numbered("place", places)

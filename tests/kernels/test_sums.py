"""The kernels that add up drawn cells, against NumPy's products."""

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastevals.cells.accumulators import scatterer
from fastevals.kernels import compile


@pytest.mark.parametrize("dtype", [np.float64, np.int16])
@pytest.mark.parametrize("replicates", [1, 5, 64])
@pytest.mark.parametrize(("terms", "cells"), [(2, 9), (1, 601), (6, 600), (7, 603)])
@pytest.mark.parametrize("has_own_bins", [False, True])
def test_the_sums_equal_a_matrix_product(dtype, replicates, terms, cells, has_own_bins):
    random, bins = np.random.default_rng(0), 8
    counts = random.integers(0, 30_000, (50, replicates)).astype(dtype)
    units, values = random.integers(0, 50, cells), random.integers(-2, 3, (terms, cells)) / 3
    own = random.permutation(bins)[:terms, None]
    targets = own if has_own_bins else random.integers(0, bins, (terms, cells))
    state = np.ones((bins, replicates))
    scatterer(units, targets, values)(counts, state)
    goes_to = np.eye(bins)[np.broadcast_to(targets, values.shape)]
    assert_allclose(state, 1 + np.einsum("tcb,tc,cl->bl", goes_to, values, counts[units]), 0, 1e-6)


def test_kernels_compile_if_numba_renames_a_private_option(monkeypatch):
    assert compile._known(compile._SHORTCUTS) == compile._SHORTCUTS
    monkeypatch.setattr(compile, "_SHORTCUTS", {"_renamed": False})
    assert compile.helper(lambda x: x + 1).get_call_template((numba.int64,), {})

"""How rank bins are numbered. It loads no numba, so any layer may import it."""

# In a ranking, each distinct score of the positives is a step, numbered from 1 at the highest.
# A row's rank bin is its step times BINS_A_STEP, plus which of these it is:
ABOVE, TIED, POSITIVE = 0, 1, 2  # a negative in the gap above, a negative at the score, a positive
BINS_A_STEP = 3

"""The search for weak slices: which to try, how to count them, and which to report."""

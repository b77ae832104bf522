"""From cells to estimates, intervals and tests. It works on arrays, and knows no files."""

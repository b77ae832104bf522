"""From a log's rows to cells, in streaming passes.

The profile scan checks every row, and learns the slices, the classes and the positives' scores.
The cell scan then sorts rows into cells. A plain confusion matrix needs the first alone.
"""

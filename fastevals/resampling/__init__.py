"""From cells to replicates: a metric's values on resamples, and with each unit left out."""

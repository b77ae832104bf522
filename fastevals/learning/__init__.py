"""Validation for scikit-learn's estimators."""

from fastevals.learning.predictions import cross_predict
from fastevals.learning.splitter import Splitter

__all__ = ["Splitter", "cross_predict"]

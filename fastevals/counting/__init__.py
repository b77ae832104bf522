"""From a log's rows to cells, in two streaming passes.

The survey learns the slices, the classes and the positives' scores, and checks every row. The
second pass sorts rows into cells. A plain confusion matrix needs the survey alone.
"""

from fastevals.counting.cells import count_cells
from fastevals.counting.codebook import Codebook, survey_log
from fastevals.counting.corners import count_corners
from fastevals.counting.models import Model
from fastevals.counting.plan import Plan, Slicing, plan_of
from fastevals.counting.task import Task
from fastevals.counting.traits import Order, Trait, order_for

__all__ = [
    "Codebook",
    "Model",
    "Order",
    "Plan",
    "Slicing",
    "Task",
    "Trait",
    "count_cells",
    "count_corners",
    "order_for",
    "plan_of",
    "survey_log",
]

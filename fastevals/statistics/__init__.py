"""A file for each sufficient statistic: which rows form a cell, and how cells add up."""

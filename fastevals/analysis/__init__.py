"""From counts to tables: a file for each."""

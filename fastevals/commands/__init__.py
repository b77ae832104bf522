"""A file for each command. `table` lists them, and `job` runs one."""

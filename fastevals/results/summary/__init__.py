"""What a person wants to read of a run: chosen and worded once, then drawn for each medium."""

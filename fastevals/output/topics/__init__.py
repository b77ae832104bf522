"""The topics of a summary that several commands show."""

"""The steps that several commands share, from options to a plan and from counts to tables."""

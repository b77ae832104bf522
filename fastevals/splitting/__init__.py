"""Validation schemes: which rows train and which test. `split` and `Splitter` share them."""

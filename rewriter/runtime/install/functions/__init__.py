"""Changing a function: finding its `def`, and making the code that it is to run."""

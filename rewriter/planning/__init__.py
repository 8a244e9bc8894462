"""Runs the first three stages for a transform. Dry runs and installations share this path."""

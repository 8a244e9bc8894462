"""From an edited copy of a function to the edits that make it."""

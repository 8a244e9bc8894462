"""What a user declares and gets back, as values: targets, edits, transforms and reports."""

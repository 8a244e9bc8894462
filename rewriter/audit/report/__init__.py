"""From judgements to what the user reads. Start at `rows.py`: each format is made from rows."""

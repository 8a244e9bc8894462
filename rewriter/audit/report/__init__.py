"""The audit's judgements as text, JSON and GitHub annotations."""

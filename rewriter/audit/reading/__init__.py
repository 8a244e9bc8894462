"""A project's source, and the values that its expressions may have. It knows no library."""

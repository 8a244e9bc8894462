"""Changing a binding: giving a name or a table's entry a value, for `assign` and `define`."""

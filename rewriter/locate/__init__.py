"""Stage one: from a target to its source and version, without importing the library."""

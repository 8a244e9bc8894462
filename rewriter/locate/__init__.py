"""From a target to a definition in a library's source, without importing the library."""

"""One module for each kind of upstream change. The folder is imported whole."""

"""Published releases, read as data: nothing in a wheel is imported, executed or built."""

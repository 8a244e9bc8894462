"""All that touches live objects and processes."""

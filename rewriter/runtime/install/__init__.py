"""From a plan to the live objects, and back."""

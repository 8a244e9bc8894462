"""Installing transforms later: as their modules are imported, or in a phase."""

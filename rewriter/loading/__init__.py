"""From a name, a file, an entry point or pyproject.toml to transforms."""

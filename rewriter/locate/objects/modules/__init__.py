"""Which names a module has, and which modules there are, where code makes them as it runs."""

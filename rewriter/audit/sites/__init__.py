"""Finds where a project relies on other packages. It knows no library. Start at `collection.py`.

| Module                           | Job                                                         |
|----------------------------------|-------------------------------------------------------------|
| `site`                           | What is found: patches and uses.                            |
| `idioms/`                        | One module for each way to patch other than an assignment.  |
| `recorder`, `file_record`        | Notes what happens in the runs that start in one file.      |
| `writes`, `replacements`         | From an assignment to a patch, and what it installs.        |
| `subclasses`                     | From a `class` statement to its overrides.                  |
| `file_survey`                    | Goes through a file's functions, and caches its record.     |
| `entrances`, `overlaps`          | What only the whole project shows: guards above, undoing.   |
| `collection`                     | Puts the records together.                                  |
"""

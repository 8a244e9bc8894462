- id: rewriter-audit
  name: rewriter audit
  description: Finds monkeypatches that no longer fit their libraries, and what a new pin breaks.
  entry: rewriter audit . --since HEAD
  language: python
  files: (?i)\.py$|(^|/)(uv\.lock|poetry\.lock|pylock\.([^./]+\.)?toml|pyproject\.toml|setup\.cfg|(requirements|constraints).*\.txt)$
  pass_filenames: false # A patch may be broken by a change in another file.

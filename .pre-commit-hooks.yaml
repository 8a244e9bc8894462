- id: rewriter-audit
  name: rewriter audit
  description: Finds monkeypatches that no longer fit the libraries that they patch.
  entry: rewriter audit .
  language: python
  types: [python]
  pass_filenames: false # A patch may be broken by a change in another file.

"""From a definition's text to its edited text. The code around an edit keeps its bytes."""

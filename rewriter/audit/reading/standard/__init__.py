"""What the functions of Python itself give, as far as finding sites needs it."""

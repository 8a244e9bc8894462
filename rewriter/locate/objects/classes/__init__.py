"""Which attributes and fields a class and its instances have."""

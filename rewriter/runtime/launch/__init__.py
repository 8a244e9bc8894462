"""A job's transforms reach each of its processes through the environment."""

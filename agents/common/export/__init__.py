"""Programs as Python, C and text files that run without glassrl."""

"""These modules read the formats of maze files. `formats.py` chooses between them."""

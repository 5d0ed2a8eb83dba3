"""A run: its options, its summary and the folder that records it."""

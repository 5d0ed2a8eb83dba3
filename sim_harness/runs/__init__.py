"""These modules describe a run: its options, its plan, its summary and the folder that records it."""

"""The viewer reads a run into a history, and shows that as a page, live or saved, or as pictures."""

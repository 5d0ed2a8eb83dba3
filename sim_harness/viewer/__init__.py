"""Watching a run: the recording, the page that plays it, its server, and pictures."""

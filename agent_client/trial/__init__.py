"""A robot takes part in a real trial: it waits for the start, drives, and keeps a journal."""

"""This package reads, generates and saves mazes, and places nodes in them."""

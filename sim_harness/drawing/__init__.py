"""This package lays out pictures and plots, and writes them as files."""

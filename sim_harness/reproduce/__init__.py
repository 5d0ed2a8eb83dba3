"""This package runs the experiments of both papers again, and sets our figures beside the published ones."""

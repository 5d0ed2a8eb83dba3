"""The experiments of both papers, run again and set beside the published figures."""

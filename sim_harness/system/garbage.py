"""A simulation makes millions of small objects and few cycles, so Python need not look for those so often."""

import gc


def reduce_garbage_collection() -> None:
    """Call this only in a process of our own."""
    gc.set_threshold(50_000)

"""A run may open thousands of sockets and stores, but many accounts start with a soft limit of 256 or 1,024 files."""

_IF_UNLIMITED = 10_240  # macOS reports no hard limit, yet refuses more than this


def raise_descriptor_limit() -> int:
    """Raise this process's soft limit as far as it goes, and return it. Child processes inherit it."""
    import resource  # absent on Windows, where the rest of the harness works

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    limit = max(soft, _IF_UNLIMITED if hard == resource.RLIM_INFINITY else hard)
    resource.setrlimit(resource.RLIMIT_NOFILE, (limit, hard))
    return limit

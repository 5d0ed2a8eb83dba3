"""Many runs at once: what to sweep, running it, and what the rows come to."""

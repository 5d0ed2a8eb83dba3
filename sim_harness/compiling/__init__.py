"""Functions and policies are copied, digested and compiled with Numba here."""

"""The version of the whole distribution, kept where boards, robots and laptops can all import it."""

VERSION = "0.7.0"

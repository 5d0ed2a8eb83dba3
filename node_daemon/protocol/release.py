"""The version of the whole distribution is kept here, where boards, robots and laptops can all import it."""

VERSION = "0.13.0"

"""A policy is a routing rule. Each consists of plain functions over named fields, and does no I/O."""

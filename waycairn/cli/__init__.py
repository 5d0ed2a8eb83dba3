"""The subcommands of `waycairn` parse their options and print their results here."""

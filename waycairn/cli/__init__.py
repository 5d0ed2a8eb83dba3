"""The `waycairn` command, a module per subcommand."""

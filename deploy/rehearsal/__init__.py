"""Stand-ins for boards and bodies, to try a real robot program against."""

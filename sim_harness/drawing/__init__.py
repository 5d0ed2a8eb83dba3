"""Pictures and plots are laid out here, and written as files."""

"""These modules deal with the laptop itself: its files, signals, limits and installed extras."""

"""What runs on a laptop: mazes, the engines that simulate a deployment, and the `waycairn` command."""

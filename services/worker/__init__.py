"""A running process: bootstrap, the dispatcher, and the loop of each role."""

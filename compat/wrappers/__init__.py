"""A file for each released module that was split, or whose names changed. Its name is the module's path."""

"""Rulebooks as data: the built-in ones, and how one is read and checked."""

"""Auditing: one round, a proof of it in a file, or the whole store."""

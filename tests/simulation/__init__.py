"""A deterministic simulator of several workers under faults. See docs/testing.md."""

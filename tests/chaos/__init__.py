"""A bank test on real processes: play, break things, then check the books."""

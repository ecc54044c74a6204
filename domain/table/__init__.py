"""The Table aggregate: its vault, seats and rounds."""

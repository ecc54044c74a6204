"""`craps play`: a table in the terminal."""

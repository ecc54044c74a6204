"""The bets: how each is decided, what it pays, and its exact edge."""

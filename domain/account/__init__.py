"""The Account aggregate: a player's bankroll and protections."""

"""Replaying a round through the decider that played it."""

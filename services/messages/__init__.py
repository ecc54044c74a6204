"""The wire contract: subjects, requests, replies and event ids."""

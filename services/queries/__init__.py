"""The read side of CQRS: every query's endpoint, and the handler that answers them."""

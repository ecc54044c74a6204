"""NATS: the connection, membership and forwarding. It knows no craps."""

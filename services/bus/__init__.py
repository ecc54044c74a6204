"""NATS: the connection, membership, forwarding and notices of commits. It knows no craps."""

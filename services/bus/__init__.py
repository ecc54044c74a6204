"""NATS: the connection, the subscribers, the other workers, JetStream and service discovery."""

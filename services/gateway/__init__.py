"""The gateway for browsers: a stateless backend-for-frontend, and one more caller on NATS."""

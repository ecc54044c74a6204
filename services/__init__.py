"""Everything that touches the world: the store, NATS, timers, audit, command line and client."""

from .. import compat as compat  # Keeps the paths of earlier releases importable.

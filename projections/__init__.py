"""Read models, one a file, and the worker that builds them from the events."""

from .. import compat as compat  # Keeps the paths of earlier releases importable.

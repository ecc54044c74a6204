"""craps.services.keys, as released."""

from ...services.runtime.files import sync_folder
from ...services.store.keyring import KEY_FILE, Keyring, key_id, parse_keys, write_keys

__all__ = ["KEY_FILE", "Keyring", "key_id", "parse_keys", "sync_folder", "write_keys"]

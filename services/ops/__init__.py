"""Looking after a store: backup, restore, migration, and changes of seed key. Every call blocks."""

"""What any service needs: errors, settings, the clock, logs, threads, subprocesses and files."""

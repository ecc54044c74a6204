"""What the commands print: events, audits, grids and the page of flags."""

"""What a run leaves: its figures, their tables and their chart."""

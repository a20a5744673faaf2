"""Times Raido through each of its doors, beside the peers that are installed. See docs/benchmarking.md."""

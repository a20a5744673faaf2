"""The rows of each door, and the processes that run them."""

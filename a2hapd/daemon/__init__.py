"""The endpoints in real time."""

"""Recorded and synthetic runs of position, velocity and force."""

"""Haptic teleoperation at 1 kHz over real networks."""

__version__ = "0.1.0"

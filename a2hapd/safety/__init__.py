"""The last stage before a motor, on each side. No I/O, no clock."""

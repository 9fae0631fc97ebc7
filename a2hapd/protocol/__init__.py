"""The two endpoints and what passes between them. Given bytes and the time; no I/O."""

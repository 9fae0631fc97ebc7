"""Records, Prometheus metrics and logs, kept off the tick's process."""

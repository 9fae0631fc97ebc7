"""What the daemons read from and write to: traces, simulated hardware, real hardware."""

"""What both sides compute in lock-step, and when the teleoperator sends. No I/O, no clock."""

"""Numbers that the command line needs before it loads the simulator."""

MAX_USERS = 5000
PAPER_CAPACITY_BLOCKS = 24
PAPER_BLER = 1e-3

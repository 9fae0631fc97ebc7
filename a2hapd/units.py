"""Constants that define the product's terms."""

TICKS_PER_S = 1000
TICK_S = 1 / TICKS_PER_S
TICK_NS = 1_000_000_000 // TICKS_PER_S

BOUND_FLOOR_N = 0.1
TARGET_RELIABILITY = 0.99999

# What the wire can carry. Decimal steps, so that a record's digits hold the values exactly.
FORCE_STEPS_PER_N = 10_000
POSITION_STEPS_PER_M = 1_000_000
VELOCITY_STEPS_PER_M_S = 100_000
MAX_FORCE_N = 10_000.0
MAX_POSITION_M = 1000.0
MAX_VELOCITY_M_S = 100.0

# A command is one vector of floats, with these offsets.
POSITION = 0  # x, y, z in m
VELOCITY = 3  # x, y, z in m/s
ORIENTATION = 6  # unit quaternion w, x, y, z; all zero if the device has none
GRIPPER = 10  # opening in m
BUTTONS = 11  # bit mask
COMMAND_SIZE = 12

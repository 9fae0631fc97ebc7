"""What an endpoint tells the outside: running totals, and a row for each tick."""

from a2hapd.compiled import Array, Struct, Vector, kernel

LINK_DOWN = 0
LINK_UP = 1
LINK_POOR = 2  # packets arrive, but too few to trust the estimate


class Stats(Struct):
    """Totals since start, then gauges. A field that a side cannot know stays zero."""

    rows_written: int
    ticks: int  # played by this side, from tick 0
    scored_ticks: int  # those whose true and shown force are both known, or never will be
    failed_ticks: int  # scored, and shown outside the bound or never confirmed
    failed_output_ticks: int  # the same for the force after the safety stage
    failed_by_estimation: int  # the teleoperator's split of failed_ticks
    failed_by_loss: int
    failed_by_congestion: int
    failed_unconfirmed: int
    limited_ticks: int  # changed by the safety stage
    late_ticks: int  # started more than one tick late
    force_packets: int  # the teleoperator counts those sent, the operator those received
    force_bytes: int
    command_packets: int  # the operator counts those sent, the teleoperator those received
    command_bytes: int
    updates: int  # distinct updates sent, or received
    suppressed_ticks: int  # ticks for which the teleoperator sent nothing
    repeated_packets: int  # extra copies among force_packets
    lost_packets: int  # force packets that the operator did not get
    late_packets: int  # updates (operator) or commands (teleoperator) that missed their tick
    rejected_packets: int  # unauthentic, replayed, oversized or malformed
    resyncs: int
    digests_checked: int
    digest_mismatches: int

    link_state: int
    safety_state: int
    error_n: float
    worst_error_n: float
    sigma_n: float
    loss_rate: float
    controller_decay: float  # λ of Eq. 7
    controller_sigma_base_n: float  # σ_b of Eq. 8
    congested: bool
    round_trip_s: float  # command sent to force received, the teleoperator's buffer included
    jitter_s: float
    playout_delay_ticks: int  # command sent to force played


class Row(Struct):
    """One tick of a record. What a side does not know is NaN."""

    tick: int
    position_m: Vector
    velocity_m_s: Vector
    force_n: Vector  # the true force
    shown_n: Vector
    output_n: Vector
    sigma_n: float
    packets: int  # the teleoperator: copies sent; the operator: 1 if an update was played
    link_state: int


@kernel
def next_row(stats: Stats, rows: Array[Row]) -> Row:
    """The slot to fill next in a ring of rows."""
    stats.rows_written += 1
    return rows[(stats.rows_written - 1) % len(rows)]

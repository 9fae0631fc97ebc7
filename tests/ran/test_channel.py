import numpy as np
import pytest

from a2hapd.compiled import allocate, kernel
from a2hapd.errors import UserError
from a2hapd.ran.channel import BLOCK_ERROR, CONGESTION, DELIVERED, DUPLICATED, OUTAGE, Packet, carry
from a2hapd.ran.profile import change_profile, load_profile
from a2hapd.ran.radio import Radio
from a2hapd.ran.settings import Profile


@kernel
def carry_rows(channels, paths, first_tick, rows):
    for i in range(len(rows)):
        carry(channels[0], paths, first_tick + i, rows[i], len(rows[i]))


def send(ticks, users=(0,), *, profile=None, direction="uplink", size=40, urgent=False, seed=0, **settings):
    """The same packets in every tick; returns them as [tick, packet], and the totals."""
    radio = Radio(change_profile(profile or Profile(), {"both": settings}), direction, seed, max(users) + 1)
    rows = allocate(Packet, ticks * len(users)).reshape(ticks, -1)
    rows["user"], rows["size_bytes"], rows["urgent"] = users, size, urgent
    for tick in range(0, ticks, 1000):
        radio.prepare(tick, 1000)
        carry_rows(radio.channels, radio.paths, tick, rows[tick : tick + 1000])
    return rows, radio.totals()


def test_the_default_link_loses_nothing_and_takes_no_time():
    rows, totals = send(100, range(50), profile=load_profile("ideal"))
    assert not rows["fate"].any() and not rows["delay_ms"].any()
    assert (totals["delivered"], totals["blocks_used"], totals["blocks_available"]) == (5000, 5000, 0)


def test_a_seed_replays_and_another_differs():
    first, again, other = (send(500, bler=0.3, jitter_ms=4, seed=seed)[0] for seed in (1, 1, 2))
    assert first.tobytes() == again.tobytes() != other.tobytes()


def test_block_errors_are_independent_for_each_copy():
    lost = send(50_000, (0, 0), bler=0.2)[0]["fate"] == BLOCK_ERROR
    assert lost.mean() == pytest.approx(0.2, rel=0.03)
    assert lost.all(axis=1).mean() == pytest.approx(0.04, rel=0.08)


def test_a_burst_takes_all_of_one_users_copies():
    lost = send(100_000, (0, 0, 1), burst_loss=0.1, burst_ms=3)[0]["fate"] == BLOCK_ERROR
    assert (lost[:, 0] == lost[:, 1]).all()
    assert lost.mean() == pytest.approx(0.1, rel=0.05)
    assert lost[:, 0].sum() / (np.diff(lost[:, 0].astype(int)) == 1).sum() == pytest.approx(3, rel=0.05)
    assert lost.all(axis=1).mean() == pytest.approx(0.01, rel=0.2)


def test_the_excess_is_dropped_at_random():
    rows, totals = send(10_000, range(10), capacity_blocks=4)
    assert ((rows["fate"] == CONGESTION).sum(axis=1) == 6).all()
    assert (rows["fate"] == DELIVERED).mean(axis=0) == pytest.approx(0.4, abs=0.02)
    assert totals["blocks_used"] == totals["blocks_available"] == 40_000


def test_background_load_competes_on_equal_terms():
    others = np.random.default_rng(0).poisson(10, 100_000)
    rows, _ = send(20_000, range(3), capacity_blocks=8, background_blocks=10)
    assert (rows["fate"] == DELIVERED).mean() == pytest.approx(
        np.minimum(1, 8 / (others + 3)).mean(), abs=0.01
    )


def test_urgent_packets_go_first_only_under_that_scheduler():
    crowd = {"users": range(6), "urgent": [0, 1, 0, 0, 1, 0], "capacity_blocks": 2, "background_blocks": 5}
    assert not send(200, scheduler="urgent-first", **crowd)[0]["fate"][:, [1, 4]].any()
    assert send(200, **crowd)[0]["fate"][:, [1, 4]].any()


def test_blocks_by_size_round_up():
    _, totals = send(10, range(5), size=65, block_bytes=32, capacity_blocks=10)
    assert (totals["delivered"], totals["blocks_used"]) == (30, 90)


def test_scripted_drops_and_outages_fall_on_their_ticks():
    events = [
        {"start_s": 0.1, "duration_s": 0.03, "every_s": 5},
        {"start_s": 1, "duration_s": 0.5, "capacity_share": 0.5},
    ]
    fate = send(6000, range(4), capacity_blocks=4, events=events)[0]["fate"]
    assert np.flatnonzero((fate == OUTAGE).all(axis=1)).tolist() == [*range(100, 130), *range(5100, 5130)]
    assert np.flatnonzero((fate == CONGESTION).sum(axis=1) == 2).tolist() == [*range(1000, 1500)]


def test_one_users_packets_of_a_tick_share_a_delay():
    delay_ms = send(5000, (0, 0, 1), delay_ms=3, jitter_ms=4)[0]["delay_ms"]
    assert (delay_ms[:, 0] == delay_ms[:, 1]).all() and (delay_ms[:, 0] != delay_ms[:, 2]).all()
    assert np.percentile(delay_ms, [0, 50, 100]) == pytest.approx([3, 5, 7], abs=0.1)


def test_duplicates_come_no_earlier_than_the_first():
    rows, _ = send(10_000, duplicates=0.1, jitter_ms=2)
    twice = rows[rows["fate"] == DUPLICATED]
    assert len(twice) == pytest.approx(1000, rel=0.1) and (twice["second_delay_ms"] > twice["delay_ms"]).all()


def test_a_mahimahi_trace_queues_then_drops_and_repeats(tmp_path):
    (tmp_path / "cell.up").write_text("4\n4\n10\n")
    rows, _ = send(20, size=1500, capacity_trace=tmp_path / "cell.up", queue_ms=3)
    passed = rows["fate"][:, 0] == DELIVERED
    assert np.flatnonzero(passed).tolist() == [0, 1, 2, 7, 11, 12, 17]
    assert rows["delay_ms"][passed, 0].tolist() == [0, 3, 2, 3, 3, 2, 3]


def test_a_real_lte_trace_passes_its_own_rate(data):
    trace = data / "networks/lte-capacity/Verizon-LTE-short.up"
    _, totals = send(20_000, (0,) * 10, size=1500, capacity_trace=trace, queue_ms=0)
    assert totals["delivered"] == pytest.approx((np.loadtxt(trace) < 20_000).sum(), rel=0.01)


@pytest.mark.parametrize(
    ("name", "direction", "file", "p50_ms", "p99_ms"),
    [
        ("urllc", "uplink", "5G-URLLC-mmW-Uplink_PD-Wireless-5G-3a.csv", 0.69, 0.93),
        ("urllc", "downlink", "5G-URLLC-mmW-Downlink_PD-Wireless-5G-3a.csv", 0.78, 1.09),
        ("mmwave", "uplink", "5G-mmW-UL-histData.csv", 2.49, 2.88),
        ("mmwave", "downlink", "5G-mmW-DL-histData.csv", 1.57, 2.41),
        ("midband", "uplink", "5G-midband-Uplink_PD-Wireless-5G-2a.csv", 6.48, 9.98),
        ("midband", "downlink", "5G-midband-Downlink_PD-Wireless-5G-2a.csv", 5.40, 10.90),
    ],
)
def test_built_in_delays_match_the_measured_with_no_lighter_tail(data, name, direction, file, p50_ms, p99_ms):
    profile, histogram = load_profile(name), data / "networks/5g-delay" / file
    for changes in ({}, {"delay_histogram": histogram}):
        rows, _ = send(1000, range(100), profile=profile, direction=direction, **changes)
        delay_ms = rows["delay_ms"][rows["fate"] == DELIVERED]
        assert np.percentile(delay_ms, [50, 99]) == pytest.approx([p50_ms, p99_ms], rel=0.06)
    edges_ms, weights = np.loadtxt(histogram).T
    tail = 100 - np.logspace(0, -4, 41)
    measured_ms = np.interp(tail, 100 * np.cumsum([0, *weights[:-1]]) / weights[:-1].sum(), edges_ms)
    ours_ms = np.interp(tail, *np.transpose(getattr(profile, direction).delay_percentiles))
    assert (ours_ms >= measured_ms - (edges_ms[1] - edges_ms[0])).all()


def test_a_profile_builds_on_a_base_and_finds_files_beside_it(tmp_path):
    (tmp_path / "delay.csv").write_text("Delay;Count\n\n10;1\n20;3\n30;0\n")
    (tmp_path / "lab.toml").write_text('base = "midband"\n[uplink]\ndelay_histogram = "delay.csv"\n')
    profile = load_profile(str(tmp_path / "lab.toml"))
    assert profile.downlink == load_profile("midband").downlink
    assert np.percentile(send(20_000, profile=profile)[0]["delay_ms"], [25, 62.5]) == pytest.approx(
        [20, 25], 0.02
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[uplink]\nblar = 1", "uplink.blar: unknown setting"),
        ("[both]\nbler = 2", "uplink.bler"),
        ("uplink = 3", "must be a table"),
        ("base = 'wifi'", "base must be one of"),
        ("[uplink", "not a TOML"),
        ("[uplink]\nbackground_blocks = 3", "need capacity_blocks"),
        ("[uplink]\ndelay_percentiles = [[50, 1], [99, 2]]", "from percent 0"),
        ("[uplink]\ndelay_histogram = 'lab.toml'", "line 1: expected"),
        ("plugin = 'absent'", "not installed"),
    ],
)
def test_a_bad_profile_is_named(tmp_path, text, message):
    (tmp_path / "lab.toml").write_text(text)
    with pytest.raises(UserError, match=message):
        Radio(load_profile(str(tmp_path / "lab.toml")), "uplink", 0)


def test_a_plugin_sets_each_ticks_conditions(radio_plugins):
    rows, _ = send(1000, profile=load_profile("tunnel"))
    assert np.flatnonzero(rows["fate"]).tolist() == [*range(500, 600)]
    assert rows["delay_ms"][0] == 2
    with pytest.raises(UserError, match="'broken' gave bler = 7"):
        send(10, profile=load_profile("broken"))

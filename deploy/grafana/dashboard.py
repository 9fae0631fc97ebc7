"""Prints the dashboard: python deploy/grafana/dashboard.py > deploy/grafana/dashboard.json"""

import json
import re
from typing import Any

from grafana_foundation_sdk.builders import common as options
from grafana_foundation_sdk.builders import dashboard, prometheus, stat, statetimeline, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import common
from grafana_foundation_sdk.models import dashboard as model

SOURCE = common.DataSourceRef(type_val="prometheus", uid="${datasource}")
# The teleoperator alone knows the true force on a live link, so its score is the link's.
ROBOT = 'role="teleoperator"'


def query(expression: str, legend: str, ref_id: str = "A") -> prometheus.Dataquery:
    """Narrowed to the chosen link. `[rate]` and `[range]` stand for Grafana's two windows."""
    expression = re.sub(r"(a2hapd_\w+)(?:\{(.*?)\})?", r'\1{job="$link",\2}', expression).replace(",}", "}")
    expression = expression.replace("[rate]", "[$__rate_interval]").replace("[range]", "[$__range]")
    return prometheus.Dataquery().expr(expression).legend_format(legend).ref_id(ref_id)


def thresholds(first: str, *steps: tuple[float, str]) -> dashboard.ThresholdsConfig:
    levels = [model.Threshold(None, first), *(model.Threshold(*step) for step in steps)]
    return dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(levels)


def words(*names: tuple[str, str]) -> list[Any]:
    """Text and colour for the values 0, 1, ..."""
    results = {str(value): model.ValueMappingResult(*name) for value, name in enumerate(names)}
    return [model.ValueMap(results)]


def panel(kind: Any, title: str, description: str, width: int, height: int) -> Any:
    return kind.Panel().title(title).description(description).datasource(SOURCE).span(width).height(height)


def tile(title: str, description: str, unit: str, expression: str, legend: str = "") -> Any:
    return (
        panel(stat, title, description, 4, 4)
        .unit(unit)
        .with_target(query(expression, legend or title).instant())
        .reduce_options(options.ReduceDataOptions().calcs(["lastNotNull"]))
        .color_mode(common.BigValueColorMode.BACKGROUND)
        .graph_mode(common.BigValueGraphMode.NONE)
        .thresholds(thresholds("blue"))
    )


def graph(title: str, description: str, unit: str, lines: dict[str, str]) -> Any:
    legend = options.VizLegendOptions().show_legend(True).placement(common.LegendPlacement.BOTTOM)
    targets = [query(line, name, chr(ord("A") + i)).range() for i, (name, line) in enumerate(lines.items())]
    return (
        panel(timeseries, title, description, 8, 8)
        .unit(unit)
        .targets(targets)
        .legend(legend.display_mode(common.LegendDisplayMode.LIST))
        .axis_soft_min(0)
        .fill_opacity(10)
    )


def p99(histogram: str) -> str:
    return f"histogram_quantile(0.99, sum by (role, le) (rate({histogram}_bucket[rate])))"


def verdict() -> list[Any]:
    failures = "sum by (cause) (increase(a2hapd_failures_total[range]))"
    return [
        tile("Link", "Up only if both sides say so.", "none", 'min(a2hapd_link_state{state="up"})')
        .mappings(words(("Not up", "red"), ("Up", "green")))
        .thresholds(thresholds("red"))
        .no_value("No daemon"),
        tile(
            "Reliability",
            "Share of the ticks in view that were shown within the bound. The target is 99.999%.",
            "percentunit",
            f"1 - sum(increase(a2hapd_failed_ticks_total{{{ROBOT}}}[range]))"
            f" / sum(increase(a2hapd_scored_ticks_total{{{ROBOT}}}[range]))",
        )
        .decimals(4)
        .thresholds(thresholds("red", (0.999, "orange"), (0.99999, "green"))),
        tile(
            "Main cause of failures",
            "loss and congestion: the network. unconfirmed: an outage. estimation: the policy or the model.",
            "none",
            f'topk(1, {failures} > 0) or on () label_replace(0 * sum({failures}), "cause", "none", "", "")',
            "{{cause}}",
        )
        .text_mode(common.BigValueTextMode.NAME)
        .thresholds(thresholds("green", (0.5, "orange"))),
        tile(
            "Late ticks",
            "Share of ticks that started over 1 ms late, on the worse host. If high, run 'a2hapd doctor'.",
            "percentunit",
            "max(increase(a2hapd_late_ticks_total[range]) / increase(a2hapd_ticks_total[range]))",
        )
        .decimals(3)
        .thresholds(thresholds("green", (0.0001, "orange"), (0.001, "red"))),
        tile("Delay", "From a command to its force.", "s", "max(a2hapd_playout_delay_seconds)"),
        tile(
            "Packets saved",
            "Against one force packet a tick. Repeats and heartbeats count.",
            "percentunit",
            f"1 - sum(increase(a2hapd_packets_sent_total{{{ROBOT}}}[range]))"
            f" / sum(increase(a2hapd_ticks_total{{{ROBOT}}}[range]))",
        ).decimals(1),
    ]


def failures() -> list[Any]:
    return [
        graph(
            "Failed ticks a second, by cause",
            "Ticks shown outside the bound, or never confirmed.",
            "none",
            {"{{cause}}": "sum by (cause) (rate(a2hapd_failures_total[rate]))"},
        ).stacking(options.StackingConfig().mode(common.StackingMode.NORMAL)),
        graph(
            "Reliability",
            "Of the force shown, and of the force after the safety stage.",
            "percentunit",
            {
                name: f"1 - rate(a2hapd_{failed}_total{{{ROBOT}}}[rate])"
                " / rate(a2hapd_scored_ticks_total[rate])"
                for name, failed in (("shown", "failed_ticks"), ("output", "failed_output_ticks"))
            }
            | {"target": f"a2hapd_reliability_target_ratio{{{ROBOT}}}"},
        )
        .axis_soft_min(0.9999)
        .max(1)
        .decimals(3),
        panel(statetimeline, "Safety stage", "What each side's safety stage was doing.", 8, 8)
        .with_target(query("a2hapd_safety_state", "{{role}} {{state}}"))
        .mappings(words(("no", "transparent"), ("yes", "blue")))
        .show_value(common.VisibilityMode.NEVER),
    ]


def network() -> list[Any]:
    def per_tick(blocks: str, role: str) -> str:
        uplink = f'role="{role}",direction="force"'
        return f"sum(rate(a2hapd_resource_blocks_{blocks}_total{{{uplink}}}[rate])) / 1000"

    return [
        graph(
            "Packets gone wrong, a second",
            "Late: missed their tick. Rejected: not from the peer. Dropped: by the relay, if there is one.",
            "none",
            {
                "force lost": "rate(a2hapd_packets_lost_total[rate])",
                "late at the {{role}}": "rate(a2hapd_packets_late_total[rate])",
                "rejected by the {{role}}": "rate(a2hapd_packets_rejected_total[rate])",
                "dropped: {{cause}}": "sum by (cause) (rate(a2hapd_packets_dropped_total[rate]))",
            },
        ),
        graph(
            "Uplink resource blocks a tick",
            "With no relay there is only 'used': what the force packets would take.",
            "none",
            {
                "used": f"{per_tick('used', 'relay')} or {per_tick('used', 'teleoperator')}",
                "other users": per_tick("background", "relay"),
                "available": per_tick("available", "relay"),
            },
        ),
        graph(
            "Delay",
            "The playout delay follows the round trip, with room for jitter.",
            "s",
            {
                "playout": "a2hapd_playout_delay_seconds",
                "round trip": "a2hapd_round_trip_seconds",
                "jitter at the {{role}}": "a2hapd_jitter_seconds",
            },
        ),
    ]


def hosts() -> list[Any]:
    return [
        graph(
            "Tick timing, 99th percentile",
            "Lateness and work together must stay well under 1 ms.",
            "s",
            {
                "{{role}} lateness": p99("a2hapd_tick_lateness_seconds"),
                "{{role}} work": p99("a2hapd_tick_work_seconds"),
            },
        ),
        graph(
            "Late ticks and resyncs, a second",
            "A resync follows an outage. A digest mismatch should never happen.",
            "none",
            {
                "{{role}} late ticks": "rate(a2hapd_late_ticks_total[rate])",
                "resyncs": f"rate(a2hapd_resyncs_total{{{ROBOT}}}[rate])",
                "digest mismatches": f"rate(a2hapd_digest_mismatches_total{{{ROBOT}}}[rate])",
            },
        ),
        panel(stat, "Running", "Green with real-time priority, orange without.", 8, 8)
        .with_target(
            query(
                "a2hapd_info * on (instance, role) group_left a2hapd_realtime",
                "{{role}} {{version}} {{policy}} {{estimator}} {{model}} {{profile}}",
            ).instant()
        )
        .reduce_options(options.ReduceDataOptions().calcs(["lastNotNull"]))
        .text_mode(common.BigValueTextMode.NAME)
        .color_mode(common.BigValueColorMode.BACKGROUND)
        .orientation(common.VizOrientation.HORIZONTAL)
        .thresholds(thresholds("orange", (1, "green"))),
    ]


def codec() -> list[Any]:
    return [
        graph(
            "Force packets a second",
            "Repeats are the extra copies that guard against loss.",
            "none",
            {
                "sent": f"rate(a2hapd_packets_sent_total{{{ROBOT}}}[rate])",
                "of which repeats": "rate(a2hapd_packets_repeated_total[rate])",
            },
        ),
        graph(
            "Force error and uncertainty",
            "Error and σ̂ are those of one tick at each scrape.",
            "forceN",
            {
                "error": f"a2hapd_force_error_newtons{{{ROBOT}}}",
                "σ̂": f"a2hapd_sigma_newtons{{{ROBOT}}}",
                "controller's σ threshold": "a2hapd_controller_sigma_base_newtons",
            },
        ),
        graph(
            "Controller",
            "It sends earlier and in more copies as loss grows, and backs off under congestion.",
            "none",
            {"backing off": "a2hapd_controller_congested", "decay λ": "a2hapd_controller_decay"},
        ),
    ]


def build() -> model.Dashboard:
    board = (
        dashboard.Dashboard("a2hapd")
        .uid("a2hapd")
        .refresh("2s")
        .time("now-5m", "now")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .with_variable(dashboard.DatasourceVariable("datasource").label("Source").type("prometheus"))
        .with_variable(
            dashboard.QueryVariable("link")
            .label("Link")
            .datasource(SOURCE)
            .query("label_values(a2hapd_info, job)")
            .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        )
    )
    rows = {
        "Is the link good?": verdict() + failures(),
        "Is it the network?": network(),
        "Is it a host?": hosts(),
        "Is it the estimate?": codec(),
    }
    for title, panels in rows.items():
        board.with_row(dashboard.Row(title))
        for each in panels:
            board.with_panel(each)
    built = board.build()
    for number, each in enumerate(built.panels, 1):
        each.id_val = number
    return built


if __name__ == "__main__":
    print(json.dumps(build(), cls=JSONEncoder, indent=1, sort_keys=True))

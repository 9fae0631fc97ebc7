"""Reads a running daemon's metrics."""

import http.client
import time
from contextlib import closing

from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

from a2hapd.errors import UserError
from a2hapd.metrics.address import parse_address
from a2hapd.metrics.families import PREFIX

_TIMEOUT_S = 3
_MAX_BYTES = 1 << 20


class Scrape:
    """One role's samples at one moment. Names go without their common prefix."""

    def __init__(self, samples: list[Sample]) -> None:
        self.at_s = time.monotonic()
        self._samples = samples

    def find(self, name: str, **labels: str) -> list[Sample]:
        named = (sample for sample in self._samples if sample.name == PREFIX + name)
        return [sample for sample in named if labels.items() <= sample.labels.items()]

    def value(self, name: str, **labels: str) -> float:
        """Summed over the labels not given."""
        return sum(sample.value for sample in self.find(name, **labels))

    def state(self, name: str) -> str:
        return next((sample.labels.get("state", "") for sample in self.find(name) if sample.value), "")


def scrape(address: str) -> dict[str, Scrape]:
    """By role. Empty while a loopback's daemons are still starting."""
    host, port = parse_address(address)
    try:
        with closing(http.client.HTTPConnection(host, port, timeout=_TIMEOUT_S)) as connection:
            connection.request("GET", "/metrics")
            response = connection.getresponse()
            text = response.read(_MAX_BYTES).decode()
        samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    except OSError as error:
        raise UserError(
            f"no daemon answers at {host}:{port} ({error.strerror or error}); start it with --metrics {port}"
        ) from None
    except (http.client.HTTPException, ValueError):
        raise UserError(f"what answers at {host}:{port} is not a2hapd") from None
    roles = [sample.labels.get("role", "") for sample in samples if sample.name == PREFIX + "info"]
    if response.status != http.client.OK or (samples and not roles):
        raise UserError(f"what answers at {host}:{port} is not a2hapd")
    return {role: Scrape([each for each in samples if each.labels.get("role") == role]) for role in roles}

"""The tallies, as Prometheus reads them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from prometheus_client import Metric, generate_latest
from prometheus_client.core import CounterMetricFamily as Counter
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.core import HistogramMetricFamily

from stormrec.service.replies import Page
from stormrec.service.tally import BOUNDS, Histogram, Tally, added

_EDGES = [*map(str, BOUNDS), "+Inf"]


@dataclass
class Metrics:
    tallies: list[Tally]
    ready: bool

    def page(self) -> Page:
        return Page(b"text/plain; version=0.0.4; charset=utf-8", generate_latest(self))

    def collect(self) -> Iterator[Metric]:
        yield from self._of_service()
        yield from _of_backend(self.tallies[0].backend)

    def _of_service(self) -> Iterator[Metric]:
        tallies = self.tallies
        yield Gauge("stormrec_ready", "1 if /readyz says so.", self.ready)
        requests = defaultdict(list)
        for tally in tallies:
            for (route, status), histogram in tally.requests.items():
                requests[route, str(status)].append(histogram)
        yield _histograms("request_seconds", "Time to answer.", ["route", "status"], requests)
        delays = {(): [tally.delay for tally in tallies]}
        yield _histograms("event_delay_seconds", "From arrival to effect.", [], delays)
        accepted, reasons = sum(t.accepted for t in tallies), added(t.reasons for t in tallies)
        yield Counter("stormrec_events_accepted", "Events posted and made durable.", accepted)
        yield _by(Counter, "rejects", "Posted records that did not count.", "reason", reasons)
        rows = added(tally.backend.get("rows_read", {}) for tally in tallies)
        yield _by(Counter, "rows_read", "Rows by where they were found.", "source", rows)
        memory = sum(tally.memory for tally in tallies)
        yield Gauge("stormrec_resident_memory_bytes", "Of the service's processes.", memory)


def _of_backend(facts: Mapping[str, Any]) -> Iterator[Metric]:
    if not facts:
        return
    yield Gauge("stormrec_events_applied", "Events in the model, by any route.", facts["events"])
    yield Gauge("stormrec_kafka_lag_records", "Whose effects are not yet readable.", facts["lag"])
    yield _by(Counter, "stage_seconds", "Time at work.", "stage", facts.get("stages", {}))
    yield _by(Gauge, "table_bytes", "The model's size.", "table", facts.get("memory", {}))
    if "running" in facts:
        yield Gauge("stormrec_topology_running", "1 if its spout lives.", facts["running"])
        yield Counter("stormrec_dead_letters", "Rejected by the topology.", facts["dead_letters"])


def _by(kind: Any, name: str, about: str, label: str, values: Mapping[str, float]) -> Metric:
    family = kind(f"stormrec_{name}", about, labels=[label])
    for text, value in values.items():
        family.add_metric([text], value)
    return family


def _histograms(
    name: str, about: str, labels: list[str], parts: Mapping[Any, list[Histogram]]
) -> Metric:
    family = HistogramMetricFamily(f"stormrec_{name}", about, labels=labels)
    for texts, histograms in parts.items():
        whole = Histogram.sum(histograms)
        buckets = list(zip(_EDGES, accumulate(whole.counts), strict=True))
        family.add_metric(texts, buckets, whole.total)
    return family

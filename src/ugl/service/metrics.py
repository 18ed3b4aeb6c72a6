"""What Prometheus scrapes. No label comes from a request."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from ugl.service.replica import Replica

SECONDS = (0.002, 0.005, 0.01, 0.02, 0.03, 0.05, 0.1, 0.3, 1, 3)


class Metrics(Collector):
    def __init__(self, replica: Replica) -> None:
        self.replica = replica
        self.registry = CollectorRegistry()
        self.seconds = Histogram(
            "ugl_request_seconds", "Requests", ["model", "code"], registry=self.registry, buckets=SECONDS
        )
        self.answers = Counter(
            "ugl_answers", "Scores and lists, by status", ["model", "status"], registry=self.registry
        )
        self.registry.register(self)
        ProcessCollector(registry=self.registry)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        version = GaugeMetricFamily("ugl_model_version", "The version that answers", labels=["model"])
        as_of = GaugeMetricFamily(
            "ugl_as_of_timestamp_seconds", "The time up to which it knows the log", labels=["model"]
        )
        for model, served in self.replica.served.items():
            version.add_metric([model.name], served.version.number)
            as_of.add_metric([model.name], served.edition.as_of.timestamp())
        troubles = GaugeMetricFamily(
            "ugl_troubles", "Stores and champions that cannot be followed", len(self.replica.troubles)
        )
        yield from (version, as_of, troubles)

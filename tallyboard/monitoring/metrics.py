"""Prometheus metrics. They are computed from the job rows, so every web process reports the whole site."""

from collections.abc import Iterator

from django.db.models import Case, Count, F, Min, Q, Sum, When
from django.utils import timezone
from prometheus_client import Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector

from competition.models import UNFINISHED_STATUSES, Job, Status, Submission, list_job_models, list_queues

BUCKETS = ["0.01", "0.025", "0.05", "0.1", "0.25", "0.5", "1.0", "2.5", "10.0", "60.0", "300.0", "+Inf"]


class JobCollector(Collector):
    def collect(self) -> Iterator[Metric]:
        yield from collect_queue_metrics()
        yield collect_job_counts()
        yield collect_scoring_durations()


def render_metrics() -> bytes:
    return generate_latest(JobCollector())


def collect_queue_metrics() -> list[Metric]:
    depth = GaugeMetricFamily("tallyboard_queue_depth", "Jobs that are queued or running.", labels=["queue"])
    age = GaugeMetricFamily(
        "tallyboard_oldest_job_age_seconds", "The age of the oldest unfinished job.", labels=["queue"]
    )
    now = timezone.now()
    for queue in list_queues():
        unfinished = [
            model._default_manager.filter(queue=queue, status__in=UNFINISHED_STATUSES) for model in list_job_models()
        ]
        totals = [
            jobs.aggregate(count=Count("pk"), oldest=Min(build_enqueue_time(jobs.model), default=now))
            for jobs in unfinished
        ]
        depth.add_metric([queue], sum(item["count"] for item in totals))
        age.add_metric([queue], (now - min(item["oldest"] for item in totals)).total_seconds())
    return [depth, age]


def build_enqueue_time(model: type[Job]) -> Case:
    """When a job was enqueued. A carried entry is backdated, and a manual retry has no recorded time."""
    retried = When(finished_at__gt=F("received_at"), then=None)
    carried = [When(carried_from__isnull=False, then="phase__carried_at")] if model is Submission else []
    return Case(retried, *carried, default="received_at")


def collect_job_counts() -> Metric:
    counter = CounterMetricFamily("tallyboard_jobs", "Jobs that have ended.", labels=["kind", "status"])
    for model in list_job_models():
        statuses = (model.DONE, Status.INVALID, Status.FAILED)
        counts = model._default_manager.aggregate(
            **{item.value: Count("pk", filter=Q(status=item)) for item in statuses}
        )
        for status, count in counts.items():
            counter.add_metric([model.KIND, status], count)
    return counter


def collect_scoring_durations() -> Metric:
    bucket_counts = {
        f"bucket{index}": Count("pk", filter=Q(seconds__lte=float(bound))) for index, bound in enumerate(BUCKETS)
    }
    totals = Submission.objects.filter(status=Status.SCORED).aggregate(total=Sum("seconds", default=0), **bucket_counts)
    buckets = [(bound, totals[name]) for bound, name in zip(BUCKETS, bucket_counts, strict=True)]
    return HistogramMetricFamily(
        "tallyboard_scoring_seconds", "A worker's time on an upload.", buckets, totals["total"]
    )

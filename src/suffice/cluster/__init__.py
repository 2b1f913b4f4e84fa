"""Beyond one machine: a quota shared through Redis, and workers on Ray."""

from suffice.cluster.link import QuotaUnavailable
from suffice.cluster.quota import SharedQuota, Spending
from suffice.cluster.workers import RayWorkers

__all__ = ["QuotaUnavailable", "RayWorkers", "SharedQuota", "Spending"]

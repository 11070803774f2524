"""Counts the offsets that Kafka deleted before they were read. Both clients step over them in silence.

A gap between two records proves nothing, since transaction markers and compaction leave gaps too. It is a loss if the
partition now starts after it.
"""

from bisect import bisect_left
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

from worker.ops.pacing import Schedule
from worker.stream.client import Admin, Consumer, Offsets, Partition

_AUDIT_SECONDS = 3


@dataclass
class _Ledger:
    """All offsets before `settled` are accounted for. `delivered` has the runs since then."""

    settled: int
    delivered: list[Sequence[int]] = field(default_factory=list)

    def settle(self, log_start: int, until: int) -> int:
        """Returns how many offsets before `until` were deleted and never delivered."""
        gone = min(log_start, until)
        read = sum(bisect_left(run, gone) - bisect_left(run, self.settled) for run in self.delivered)
        skipped = gone - self.settled - read if gone > self.settled else 0
        self.settled, self.delivered = max(until, self.settled), []
        return max(skipped, 0)


class RetentionAudit:
    def __init__(self, admin: Admin, consumer: Consumer, report: Callable[[Partition, int], None]) -> None:
        self._admin = admin
        self._consumer = consumer
        self._report = report
        self._ledgers: dict[Partition, _Ledger] = {}
        self._schedule = Schedule(_AUDIT_SECONDS)

    def resume(self, partition: Partition, offset: int | None) -> None:
        """None for a partition that the group has never read: what was deleted before that is no loss."""
        self._ledgers.pop(partition, None)
        if offset is not None:
            self._ledgers[partition] = _Ledger(offset)
        self._schedule.now()

    def delivered(self, partition: Partition, offsets: Sequence[int]) -> None:
        whole = range(offsets[0], offsets[-1] + 1)
        runs = self._ledgers.setdefault(partition, _Ledger(whole.start)).delivered
        if len(whole) != len(offsets):
            runs.append(offsets)
        elif runs and isinstance(last := runs[-1], range) and last.stop == whole.start:
            runs[-1] = range(last.start, whole.stop)
        else:
            runs.append(whole)

    def run(self, partitions: Collection[Partition], idle: bool) -> Offsets:
        """Every few seconds. Returns where the partitions start, if it has asked."""
        if not self._schedule.is_due():
            return {}
        with self._schedule.running():
            starts = self._admin.log_starts(partitions)
        positions = self._consumer.positions() if idle else {}
        for partition, start in starts.items():
            ledger = self._ledgers.setdefault(partition, _Ledger(start))
            reached = ledger.delivered[-1][-1] + 1 if ledger.delivered else ledger.settled
            # A busy consumer may still hold records that the broker no longer has.
            until = max(reached, start, positions.get(partition, 0)) if idle else reached
            if skipped := ledger.settle(start, until):
                self._report(partition, skipped)
        return starts

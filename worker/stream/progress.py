"""Where each of the worker's partitions resumes. Every rewind goes through here."""

import logging
from collections.abc import Sequence
from operator import ge

from worker.records.record import Record, columns, runs
from worker.stream.checkpoints import Checkpoint
from worker.stream.client import LATEST, Checkpoints, Consumer, Offsets, Partition, TransientError, retry
from worker.stream.retention import RetentionAudit
from worker.stream.watch import ClusterWatch

log = logging.getLogger(__name__)


class Progress:
    def __init__(
        self, consumer: Consumer, watch: ClusterWatch, audit: RetentionAudit, start_mark: str, exactly_once: bool
    ) -> None:
        self._consumer = consumer
        self._watch = watch
        self._audit = audit
        self._start_mark = start_mark
        self._exactly_once = exactly_once
        # Past all that is delivered. A partition that the group has never read is not here.
        self._checkpoints: Checkpoints = {}
        self._placed: set[Partition] = set()

    def admits(self, records: Sequence[Record]) -> bool:
        """After each poll. False if the records must be dropped; they will come again if they are still wanted."""
        ours = self._consumer.assignment()
        self._placed = (self._placed & ours) - self._consumer.newly_assigned()
        if ours != self._placed and not self._place(ours - self._placed):
            self.rewind()
            return False
        if records:
            self._watch.confirm_topics()
            self._require_new(records)
        return True

    def delivered(self, records: Sequence[Record]) -> None:
        offsets = columns(records, Record).offset
        for partition, start, stop in runs(records):
            self._audit.delivered(partition, offsets[start:stop])
            self._checkpoints[partition] = self._checkpoint(partition, offsets[stop - 1] + 1)

    def rewind(self) -> None:
        """Every partition goes back to its first undelivered record. A commit that seemed to fail may have held."""
        ours = self._consumer.assignment()
        found = retry(lambda: self._consumer.committed(ours))
        for partition in ours:
            committed = found.get(partition)
            if committed and not self._is_stale(partition, committed):
                if committed.offset > self._offset(partition):
                    self._checkpoints[partition] = committed
                    self._audit.resume(partition, committed.offset)
            elif partition in self._checkpoints and self._checkpoints[partition].start:
                del self._checkpoints[partition]  # Its commit has failed, and is overdue again.
        self._consumer.seek({partition: self._offset(partition) for partition in ours})

    def overdue_commits(self, idle: bool) -> Checkpoints:
        """Partitions with no offset yet, or one that retention has passed, would show a lag that is not there."""
        starts = self._audit.run(self._placed, idle)
        overdue = {}
        for partition, start in starts.items():
            if partition not in self._checkpoints:
                overdue[partition] = self._checkpoint(partition, start, self._start_mark)
            elif idle and start > self._offset(partition):
                overdue[partition] = self._checkpoint(partition, start, self._checkpoints[partition].start)
        self._checkpoints |= overdue
        return overdue

    def _place(self, partitions: set[Partition]) -> bool:
        """Learns where newly assigned partitions stand. False if the consumer has started one in the wrong place."""
        self._watch.confirm_topics(at_once=True)
        found, trusted = self._consumer.committed(partitions), True
        for partition in partitions:
            self._checkpoints.pop(partition, None)
            if partition in found and self._is_stale(partition, found[partition]):
                log.warning("The group's offset for %s is of a topic that was deleted, and is ignored", partition)
                trusted = False
            elif partition in found:
                self._checkpoints[partition] = found[partition]
            self._audit.resume(partition, found[partition].offset if partition in self._checkpoints else None)
        self._placed |= partitions
        return trusted

    def _require_new(self, records: Sequence[Record]) -> None:
        """If the client ever handed a record over twice, no fence of the broker would notice."""
        offsets = columns(records, Record).offset
        expected: Offsets = {}
        for partition, start, stop in runs(records):
            run = offsets[start:stop]
            went_back = run[0] < expected.get(partition, self._offset(partition))
            if went_back and self._was_truncated(partition):
                log.warning("%s has lost its latest records, and is read again from offset %d", partition, run[0])
                self._checkpoints[partition] = self._checkpoint(partition, run[0])
                self._audit.resume(partition, run[0])
            elif self._exactly_once and (went_back or any(map(ge, run, run[1:], strict=False))):
                raise TransientError(f"an offset of {partition}, from {run[0]} on, was read a second time")
            expected[partition] = run[-1] + 1

    def _was_truncated(self, partition: Partition) -> bool:
        self._watch.confirm_topics(at_once=True)
        return self._consumer.offsets_at([partition], LATEST)[partition] < self._offset(partition)

    def _offset(self, partition: Partition) -> int:
        """Asked for an offset that is gone, a consumer starts from the earliest that is left."""
        return self._checkpoints[partition].offset if partition in self._checkpoints else 0

    def _checkpoint(self, partition: Partition, offset: int, start: str = "") -> Checkpoint:
        return Checkpoint(offset, self._watch.topic_ids[partition[0]], start)

    def _is_stale(self, partition: Partition, checkpoint: Checkpoint) -> bool:
        return checkpoint.is_stale(self._watch.topic_ids[partition[0]])

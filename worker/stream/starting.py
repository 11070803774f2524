"""A new group's first steps: where it starts, and not turning a whole topic into dead letters by a wrong option."""

import logging
import time
from collections.abc import Sequence
from contextlib import closing
from datetime import datetime

from schemas.errors import TriagemError
from schemas.settings import WorkerSettings
from worker.records.documents import Documents
from worker.stream.checkpoints import CHOSEN_START, EARLIEST_START, Checkpoint
from worker.stream.client import (
    EARLIEST,
    LATEST,
    Client,
    Consumer,
    Membership,
    Partition,
    TransientError,
    milliseconds,
    retry,
)

_ENOUGH_BAD_RECORDS = 1000
_RECHECK_SECONDS = 5
_ADVICE = "check --input-topic and --text-field, or pass --allow-bad-start"

log = logging.getLogger(__name__)


def start_time(start_from: str | datetime) -> int:
    if isinstance(start_from, datetime):
        return milliseconds(start_from)
    return LATEST if start_from == "latest" else EARLIEST


def start_mark(settings: WorkerSettings) -> str:
    return EARLIEST_START if settings.start_from == "earliest" else CHOSEN_START


def place_new_group(client: Client, partitions: Sequence[Partition], settings: WorkerSettings) -> None:
    """The start is committed at once: left to each assignment, `latest` would skip what came during a restart."""

    def place(consumer: Consumer) -> None:
        if all(checkpoint.start == EARLIEST_START for checkpoint in consumer.committed(partitions).values()):
            start = consumer.offsets_at(partitions, start_time(settings.start_from))
            if not consumer.mark_start({p: Checkpoint(offset, start=CHOSEN_START) for p, offset in start.items()}):
                raise TransientError("cannot set where the group starts")

    if settings.start_from != "earliest":
        with closing(client.consumer(Membership(settings.group))) as consumer:
            retry(lambda: place(consumer))


class StartGuard:
    """Holds a new group's bad records back until a document shows that the topic and the fields are right."""

    def __init__(self, consumer: Consumer, partitions: Sequence[Partition], enabled: bool) -> None:
        self._consumer = consumer
        self._partitions = partitions
        self._active = enabled and not self._group_has_begun()
        self.is_holding = False
        self._count = 0
        self._problem = ""
        self._checked = time.monotonic()

    def holds(self, documents: Documents) -> bool:
        """True if the batch must not be delivered now. `release` tells when to read it again."""
        if not self._active and not self.is_holding:
            return False
        problems = list(documents.errors.values())
        self._active &= not documents.ids
        if not self.is_holding and not (self._active and problems):
            return False
        self.is_holding = True
        if self._active and problems:
            self._count += len(problems)
            self._problem = str(problems[0])
            if self._count >= _ENOUGH_BAD_RECORDS:
                raise TriagemError(f"the first {self._count:,} records are all bad ({self._problem}): {_ADVICE}")
        return True

    def release(self) -> bool:
        """True when what was held must be read again, since this replica or another has seen a document."""
        if self.is_holding and self._active and time.monotonic() > self._checked + _RECHECK_SECONDS:
            self._checked, self._active = time.monotonic(), not self._group_has_begun()
            if self._active:
                log.warning(
                    "Committing nothing: all %d records so far are bad (%s); %s", self._count, self._problem, _ADVICE
                )
        if self._active or not self.is_holding:
            return False
        self.is_holding = False
        return True

    def _group_has_begun(self) -> bool:
        checkpoints = retry(lambda: self._consumer.committed(self._partitions))
        return not all(checkpoint.start for checkpoint in checkpoints.values())

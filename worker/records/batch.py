"""A labelled batch: what the pipeline hands to delivery, to the metrics and to the commands."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from schemas.events import ErrorCode
from worker.models.classifier import Classification
from worker.records.documents import Documents
from worker.records.record import Record


@dataclass
class OutcomeCounts:
    """How the records ended. Each is an event, a tombstone or an error."""

    events: int = 0
    tombstones: int = 0
    errors: Counter[str] = field(default_factory=Counter)

    def add(self, more: OutcomeCounts) -> None:
        self.events += more.events
        self.tombstones += more.tombstones
        self.errors += more.errors


@dataclass(frozen=True)
class LabelledBatch:
    """`classification` and `events` have a row for each of the documents. `seconds` is the time of each stage."""

    records: Sequence[Record]
    documents: Documents
    classification: Classification
    events: list[bytes]
    seconds: dict[str, float] = field(default_factory=dict)

    def followed_by(self, later: LabelledBatch) -> LabelledBatch:
        return LabelledBatch(
            [*self.records, *later.records],
            self.documents.followed_by(later.documents),
            Classification.joined([self.classification, later.classification]),
            self.events + later.events,
            dict(Counter(self.seconds) + Counter(later.seconds)),
        )

    def counts(self, too_large: Collection[int] = ()) -> OutcomeCounts:
        """`too_large` has the positions of the records whose message did not fit its topic."""
        codes = dict.fromkeys(too_large, ErrorCode.EVENT_TOO_LARGE)
        codes |= {position: error.code for position, error in self.documents.errors.items()}
        tombstones = len(set(self.documents.tombstones).difference(codes))
        return OutcomeCounts(len(self.records) - tombstones - len(codes), tombstones, Counter(codes.values()))

"""What a decoder makes of a batch of records."""

from collections.abc import Sequence
from typing import NamedTuple

from worker.records.fields import Fields
from worker.records.record import BadRecordError


class Documents(NamedTuple):
    """The batch's documents, in order. `errors` and `tombstones` go by the positions of its other records.

    `languages` are those that the documents state, and is empty unless a field for them is trusted. `fields` is empty
    unless it was asked for.
    """

    ids: list[str]
    texts: Sequence[str]
    languages: list[str | None]
    fields: list[Fields]
    errors: dict[int, BadRecordError]
    tombstones: list[int]

    def others(self) -> set[int]:
        """The positions of the records that are not documents."""
        return {*self.errors, *self.tombstones}

    def followed_by(self, later: Documents) -> Documents:
        start = len(self.ids) + len(self.others())
        return Documents(
            self.ids + later.ids,
            [*self.texts, *later.texts],
            self.languages + later.languages,
            self.fields + later.fields,
            self.errors | {start + position: error for position, error in later.errors.items()},
            self.tombstones + [start + position for position in later.tombstones],
        )

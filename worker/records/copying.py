"""The part of a document that goes into its event, so that an indexer needs no join."""

import re

from schemas.settings import LabellingSettings
from worker.records.codec import Decoder
from worker.records.fields import Fields, field_getter
from worker.records.json_values import dump_exactly

# How orjson writes an integer that it had to round.
_ROUNDED = re.compile(rb"e\+?\d\d+[,\]}]")


class Copier:
    def __init__(self, settings: LabellingSettings, decoder: Decoder) -> None:
        self._copies_all = settings.copy_document
        self._getters = [(path, field_getter(path)) for path in settings.copy_field]
        self._decoder = decoder

    def copy(self, fields: Fields, value: bytes) -> bytes:
        """As JSON. `value` is what the decoder got `fields` from."""
        copied = dump_exactly(self._chosen(fields))
        return dump_exactly(self._chosen(self._decoder.parse_exactly(value))) if _ROUNDED.search(copied) else copied

    def _chosen(self, fields: Fields) -> Fields:
        return fields if self._copies_all else {path: get(fields) for path, get in self._getters}

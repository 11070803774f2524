"""The part of a document that goes into its event, so that an indexer needs no join."""

import re

from schemas.settings import LabellingSettings
from worker.records.json_decoder import Fields, exact_json, field_getter, parse_exactly

# How orjson writes an integer that it had to round.
_ROUNDED = re.compile(rb"e\+?\d\d+[,\]}]")


class Copier:
    def __init__(self, settings: LabellingSettings) -> None:
        self._whole = settings.copy_document
        self._getters = [(path, field_getter(path)) for path in settings.copy_field]

    def copy(self, fields: Fields, source: bytes | None) -> bytes:
        """As JSON. `source` is what `fields` was parsed from, if that was JSON."""
        copied = exact_json(self._chosen(fields))
        return exact_json(self._chosen(parse_exactly(source))) if source and _ROUNDED.search(copied) else copied

    def _chosen(self, fields: Fields) -> Fields:
        return fields if self._whole else {path: get(fields) for path, get in self._getters}

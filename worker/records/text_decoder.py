"""Records whose value is the text itself."""

from schemas.events import ErrorCode
from worker.records.codec import NOT_UTF8, Decoder
from worker.records.fields import Fields
from worker.records.record import BadRecordError


class TextDecoder(Decoder):
    def parse(self, value: bytes) -> Fields:
        try:
            return {self.settings.text_field[0]: value.decode()}
        except UnicodeDecodeError:
            raise BadRecordError(ErrorCode.INVALID_ENCODING, NOT_UTF8) from None

    def value_of(self, text: str) -> bytes:
        return text.encode(errors="replace")

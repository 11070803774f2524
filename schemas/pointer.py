"""What says which bundles serve. It has a format of its own, so that a new kind of bundle does not change it."""

from typing import ClassVar

from pydantic import AwareDatetime, Field

from schemas.manifest import LanguageCode, Stored, Version

POINTER_FORMAT = 1


class Release(Stored):
    since: AwareDatetime
    versions: dict[LanguageCode, Version]


class LivePointer(Stored):
    """A task's `live.json`."""

    NEWEST_FORMAT: ClassVar[int] = POINTER_FORMAT

    format_version: int = POINTER_FORMAT
    live: dict[LanguageCode, Version] = Field(min_length=1)
    history: list[Release] = Field(description="What has been live, oldest first. The last is live now.")

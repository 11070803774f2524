"""What says which bundles serve. It has a format of its own, so that a new kind of bundle does not change it."""

from typing import ClassVar

from pydantic import AwareDatetime, Field

from schemas.manifest import Stored
from schemas.names import LanguageCode, Version

POINTER_FORMAT = 1


class Release(Stored):
    since: AwareDatetime
    versions: dict[LanguageCode, Version]
    rollback: bool = Field(False, description="It undid the release that was live.")


class Shadow(Stored):
    """Candidates that score a share of the traffic beside the live bundles."""

    versions: dict[LanguageCode, Version] = Field(min_length=1)
    share: float = Field(gt=0, le=1)


class LivePointer(Stored):
    """A task's `live.json`."""

    NEWEST_FORMAT: ClassVar[int] = POINTER_FORMAT

    format_version: int = POINTER_FORMAT
    live: dict[LanguageCode, Version] = Field(min_length=1)
    shadow: Shadow | None = None
    history: list[Release] = Field(description="What has been live, oldest first. The last is live now.")

    def previous(self) -> dict[str, str]:
        """What a rollback would make live, if anything. Each goes further back, and never to what one has undone."""
        standing: list[Release] = []
        for release in self.history:
            standing = standing[:-1] if release.rollback else [*standing, release]
        return next((release.versions for release in reversed(standing[:-1])), {})

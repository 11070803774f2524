"""The error that users see."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:  # `triagem --help` should not wait for pydantic.
    from pydantic import ValidationError


class TriagemError(Exception):
    """A mistake in the input or the set-up. Its message is one line that names the cause."""


def first_problem(error: ValidationError) -> tuple[str, str]:
    """The field and the complaint, without the value, which may be a secret."""
    problem = error.errors()[0]
    return ".".join(map(str, problem["loc"][:1])), problem["msg"].removeprefix("Value error, ")

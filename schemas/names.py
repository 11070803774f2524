"""Names of tasks, languages, versions and files. They become paths, so none has a separator or a leading dot."""

from typing import Annotated, Any

from pydantic import StringConstraints, TypeAdapter, ValidationError, ValidatorFunctionWrapHandler, WrapValidator


def complaining(advice: str) -> WrapValidator:
    """Replaces pydantic's complaint, which would show a regular expression or one line for each member of a union."""

    def validate(value: Any, handler: ValidatorFunctionWrapHandler) -> Any:
        try:
            return handler(value)
        except ValueError:
            raise ValueError(advice) from None

    return WrapValidator(validate)


TaskName = Annotated[
    str,
    StringConstraints(pattern=r"^[^\W_][\w.-]{0,63}$"),
    complaining("write up to 64 letters, digits, dots, hyphens and underscores, starting with a letter or a digit"),
]
LanguageCode = Annotated[
    str,
    StringConstraints(pattern=r"^[a-z]{2,3}$"),
    complaining("write a language's code in lower case, such as pt or en"),
]
Version = Annotated[
    str,
    StringConstraints(pattern=r"^\d{8}T\d{9}Z-[0-9a-f]{6}$"),
    complaining("a version looks like 20270131T080000000Z-1779e5"),
]
FileName = Annotated[
    str,
    StringConstraints(pattern=r"^\w[\w.-]*$"),
    complaining("a file's name has only letters, digits, dots, hyphens and underscores"),
]

_VERSION: TypeAdapter[str] = TypeAdapter(Version)


def is_version(name: str) -> bool:
    try:
        return bool(_VERSION.validate_python(name))
    except ValidationError:
        return False

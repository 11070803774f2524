"""Makes a command's options from its settings model, so that each option is declared once."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, Literal, cast, get_args, get_origin

import typer
from pydantic import ValidationError
from pydantic.fields import FieldInfo

from schemas.errors import TriagemError, first_problem
from schemas.settings import Settings


def with_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Replace the command's `settings` parameter by an option for each field. Options win over the environment."""
    parameters = dict(inspect.signature(command).parameters)
    model: type[Settings] = parameters.pop("settings").annotation

    offered = {name: field for name, field in model.model_fields.items() if field.description}

    def call(**arguments: Any) -> None:
        given = {name: value for name in offered if (value := arguments.pop(name)) is not None}
        command(settings=_validate(model, given), **arguments)

    fields = sorted(offered.items(), key=lambda item: not item[1].is_required())
    declared = [parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY) for parameter in parameters.values()]
    signature = inspect.Signature([*(_option(name, field) for name, field in fields), *declared])
    call.__name__, call.__dict__["__signature__"] = command.__name__, signature
    call.__annotations__ = {name: parameter.annotation for name, parameter in signature.parameters.items()}
    return call


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _option(name: str, field: FieldInfo) -> inspect.Parameter:
    repeatable = get_origin(field.annotation) in (list, dict)
    kind: Any = bool if field.annotation is bool else list[str] if repeatable else str
    notes = ["repeatable"] * repeatable
    if field.is_required():
        notes.append("required")
    elif field.default is True:
        notes.append(f"default: {_flag(name)}")
    elif field.default:
        notes.append(f"default: {', '.join(field.default) if repeatable else field.default}")
    flag = f"{_flag(name)}/{_flag('no_' + name)}" if field.default is True else _flag(name)
    shown = cast(dict[str, str], field.json_schema_extra)
    option = typer.Option(
        flag,
        help=f"{field.description}  [{'; '.join(notes)}]" if notes else field.description,
        show_default=False,
        metavar=None if kind is bool else shown["metavar"] or f"[{'|'.join(_choices(field.annotation))}]",
        rich_help_panel=shown["group"],
    )
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, option]
    )


def _choices(annotation: Any) -> list[str]:
    """Of a Literal, which may be optional."""
    if get_origin(annotation) is Literal:
        return list(map(str, get_args(annotation)))
    return [choice for member in get_args(annotation) for choice in _choices(member)]


def _validate(model: type[Settings], given: dict[str, Any]) -> Settings:
    try:
        return model(**given)
    except ValidationError as error:
        name, problem = first_problem(error)
        if error.errors()[0]["type"] == "missing":
            raise TriagemError(f"{_flag(name)} is required (or set TRIAGEM_{name.upper()})") from None
        source = _flag(name) if name in given else f"TRIAGEM_{name.upper()}"
        raise TriagemError(f"{source}: {problem}" if name else problem) from None

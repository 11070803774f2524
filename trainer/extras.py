"""The libraries that a plain install lacks."""

import importlib
from typing import Any

from schemas.errors import TriagemError


def optional(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise TriagemError(f"{error.name} is not installed: run pip install '.[{extra}]' in Triagem's folder") from None

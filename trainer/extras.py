"""The libraries that a plain install lacks."""

import importlib
from typing import Any

from schemas.errors import TriagemError


def optional(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        advice = f"run pip install -c constraints.txt '.[{extra}]' in Triagem's folder"
        raise TriagemError(f"{error.name} is not installed: {advice}") from None

"""The libraries that a plain install lacks."""

import importlib
import sys
from typing import Any

from schemas.errors import TriagemError


def optional(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        command = f"pip install -c constraints.txt '.[{extra}]'"
        if extra == "gensim":
            command = f"deploy/install-gensim {sys.executable}"
        raise TriagemError(f"{error.name} is not installed: run {command} in Triagem's folder") from None

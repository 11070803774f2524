"""The base of each part of a recipe, such as its features or its head. A part's fields are what `--set` can set."""

import re
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field


class Hyperparameters(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def _as_list(value: Any) -> Any:
    """`512,512`, `512x512`, `512`, or nothing."""
    return re.findall(r"[^\s,x\[\]]+", str(value)) if isinstance(value, str | int) else value


Size = Annotated[int, Field(ge=1, le=8192)]
Sizes = Annotated[tuple[Size, ...], BeforeValidator(_as_list), Field(max_length=8)]
Rate = Annotated[float, Field(ge=0, lt=1)]
Epochs = Annotated[int, Field(ge=1, le=10_000)]

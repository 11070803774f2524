"""A bundle's arrays. Compiled code checks no bounds, and these come from a volume that others can write to."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from worker.jit.types import Floats


class Arrays(dict[str, NDArray[Any]]):
    def of[Scalar: np.generic](self, name: str, kind: type[Scalar], dimensions: int) -> NDArray[Scalar]:
        array = self.get(name)
        if array is None or array.dtype != kind or array.ndim != dimensions or not np.isfinite(array).all():
            raise ValueError(f"it has no finite {kind.__name__} array {name!r} of {dimensions} dimensions")
        return np.ascontiguousarray(array)

    def matrix(self, name: str) -> Floats:
        return self.of(name, np.float32, 2)

    def layer(self, prefix: str = "") -> tuple[Floats, Floats]:
        """Weights and bias. The last layer, which gives the classes' margins, has no prefix."""
        weights, bias = self.matrix(f"{prefix}weights"), self.of(f"{prefix}bias", np.float32, 1)
        if bias.shape != weights.shape[1:] or not weights.size:
            raise ValueError("a layer is empty, or its weights and bias differ in size")
        return weights, bias

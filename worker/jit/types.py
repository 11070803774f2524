"""The arrays that compiled loops exchange."""

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Hashes = NDArray[np.uint64]
Floats = NDArray[np.float32]
Positions = NDArray[np.int64]
Rows = NDArray[np.uint32]
Objects = NDArray[np.object_]
Flags = NDArray[np.bool_]
Numbers = NDArray[np.float64]

# Numba turns uint64 + int into a float, so hash arithmetic needs typed constants.
ZERO = np.uint64(0)
ONE = np.uint64(1)

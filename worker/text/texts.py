"""Texts as stretches of one buffer of UTF-8, which is how compiled code reads them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import overload

import numpy as np

from worker.jit.types import Bytes, Positions


@dataclass(frozen=True)
class Texts(Sequence[str]):
    content: Bytes
    starts: Positions
    ends: Positions

    @classmethod
    def of(cls, texts: Sequence[str]) -> Texts:
        if isinstance(texts, Texts):
            return texts
        encoded = [text.encode("utf-8", "surrogatepass") for text in texts]
        sizes = np.fromiter(map(len, encoded), np.int64, len(encoded))
        ends = sizes.cumsum()
        # Writable, like the buffers that come from JSON, or the same loops would be compiled twice.
        return cls(np.frombuffer(bytearray().join(encoded), np.uint8), ends - sizes, ends)

    def __len__(self) -> int:
        return len(self.starts)

    @overload
    def __getitem__(self, at: int) -> str: ...

    @overload
    def __getitem__(self, at: slice) -> Texts: ...

    def __getitem__(self, at: int | slice) -> str | Texts:
        if isinstance(at, slice):
            return Texts(self.content, self.starts[at].copy(), self.ends[at].copy())
        return str(self.content[self.starts[at] : self.ends[at]].data, "utf-8", "surrogatepass")

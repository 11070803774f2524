"""A fixed table from word hash to row number, with one probe and no branch for each look-up.

It is a perfect hash (hash and displace): keys fall into small buckets, and each bucket keeps the pilot that sends all
its keys to free slots. Bundles store only the keys, so this layout is free to change.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from worker.compiled import ZERO, Hashes, Positions, compiled

# A slot holds the key's top 40 bits above the row, so an absent word is taken for a present one once in 10^12.
_ROW_BITS = np.uint64(24)
_ROW_MASK = np.uint64((1 << 24) - 1)
_HALF = np.uint64(32)
_BUCKET_MIXER = np.uint64(0x9E3779B97F4A7C15)
_PILOT_MIXER = np.uint64(0xD6E8FEB86659FD93)
_SLOT_MIXER = np.uint64(0xBF58476D1CE4E5B9)
_PILOTS = 1 << 16
_KEYS_PER_BUCKET = 3
_SLOTS_PER_KEY = 1.2


class HashIndex(NamedTuple):
    pilots: NDArray[np.uint16]
    slots: Hashes


def build_index(keys: Hashes, rows: NDArray[np.integer] | None = None) -> HashIndex:
    """Map distinct keys to their rows (by default 1, 2, 3...). Row 0 stands for every absent key."""
    numbered = np.arange(1, len(keys) + 1) if rows is None else rows
    if numbered.max(initial=0) > _ROW_MASK:
        raise ValueError(f"a table holds at most {_ROW_MASK} rows")
    pilots = np.zeros(len(keys) // _KEYS_PER_BUCKET + 1, np.uint16)
    index = HashIndex(pilots, np.zeros(int(len(keys) * _SLOTS_PER_KEY) + 64, np.uint64))
    # Buckets rise with the mixed key, so this order brings each bucket's keys together.
    order = np.argsort(keys * _BUCKET_MIXER)
    keys = keys[order]
    entries = keys & ~_ROW_MASK | numbered[order].astype(np.uint64)
    starts = np.zeros(len(pilots) + 1, np.int64)
    _count_buckets(keys, starts[1:])
    largest_first = np.argsort(-starts[1:])
    if not _place_buckets(keys, entries, np.cumsum(starts), largest_first, index):
        raise ValueError("a table's keys must be distinct")
    return index


@compiled
def _scale(mixed: np.uint64, size: int) -> np.uint64:
    return (mixed >> _HALF) * np.uint64(size) >> _HALF


@compiled
def _slot(key: np.uint64, pilot: int, slot_count: int) -> np.uint64:
    return _scale((key ^ np.uint64(pilot) * _PILOT_MIXER) * _SLOT_MIXER, slot_count)


@compiled
def find(index: HashIndex, key: np.uint64) -> np.uint64:
    pilot = index.pilots[_scale(key * _BUCKET_MIXER, len(index.pilots))]
    entry: np.uint64 = index.slots[_slot(key, pilot, len(index.slots))]
    return (entry & _ROW_MASK) * np.uint64((entry ^ key) >> _ROW_BITS == ZERO)


@compiled
def _count_buckets(keys: Hashes, sizes: Positions) -> None:
    for key in keys:
        sizes[_scale(key * _BUCKET_MIXER, len(sizes))] += 1


@compiled
def _try_pilot(keys: Hashes, entries: Hashes, pilot: int, slots: Hashes) -> bool:
    for placed, key in enumerate(keys):
        slot = _slot(key, pilot, len(slots))
        if slots[slot] != ZERO:
            for earlier in keys[:placed]:
                slots[_slot(earlier, pilot, len(slots))] = ZERO
            return False
        slots[slot] = entries[placed]
    return True


@compiled
def _place_buckets(keys: Hashes, entries: Hashes, starts: Positions, buckets: Positions, index: HashIndex) -> bool:
    for bucket in buckets:
        start, stop, pilot = starts[bucket], starts[bucket + 1], 0
        while not _try_pilot(keys[start:stop], entries[start:stop], pilot, index.slots):
            pilot += 1
            if pilot == _PILOTS:
                return False
        index.pilots[bucket] = pilot
    return True

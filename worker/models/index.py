"""A fixed table from word hash to row number, with one probe and no branch for each look-up.

It is a perfect hash (hash and displace): keys fall into small buckets, and each bucket keeps the pilot that sends all
its keys to free slots. Bundles store only the keys, so this layout is free to change.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from worker.jit.compiling import compiled
from worker.jit.intrinsics import choose, prefetch
from worker.jit.memory import table
from worker.jit.types import ONE, ZERO, Hashes, Positions, Rows

# A slot holds 40 bits of the key above the row, so an absent key is taken for a present one once in 10^12.
# The key is mixed first, since all the bits that tell symbols apart are low ones.
_ROW_MASK = np.uint64((1 << 24) - 1)
_WORD_BITS = np.uint64(64)
_HALF = np.uint64(32)
_BUCKET_MIXER = np.uint64(0x9E3779B97F4A7C15)
_PILOT_MIXER = np.uint64(0xD6E8FEB86659FD93)
_SLOT_MIXER = np.uint64(0xBF58476D1CE4E5B9)
_CHECK_MIXER = np.uint64(0x94D049BB133111EB)
_PILOTS = 1 << 16
# Slots tried for one bucket. Only a heap of equal keys gets this far.
_MOST_TRIES = 1 << 22
_KEYS_PER_BUCKET = 3
_SLOTS_PER_KEY = 1.2
# Their slots stay in the nearest cache from one pass to the next.
_KEYS_AT_ONCE = 512

_Starts = NDArray[np.int32]


class HashIndex(NamedTuple):
    pilots: NDArray[np.uint16]
    slots: Hashes


def build_index(keys: Hashes, rows: NDArray[np.integer] | None = None) -> HashIndex:
    """Map distinct keys to their rows (by default 1, 2, 3...). Row 0 stands for every absent key."""
    numbered = np.arange(1, len(keys) + 1) if rows is None else rows
    if numbered.max(initial=0) > _ROW_MASK:
        raise ValueError(f"a table holds at most {_ROW_MASK} rows")
    pilots = table((len(keys) // _KEYS_PER_BUCKET + 1,), np.uint16)
    index = HashIndex(pilots, table((int(len(keys) * _SLOTS_PER_KEY) + 64,), np.uint64))
    starts, members = np.zeros(len(pilots) + 1, np.int32), table(keys.shape, np.uint64)
    _fill_buckets(keys, starts, members)
    # A stable sort of bytes is a quick one, and leaves the buckets of a size in the order of their members.
    largest_first = np.argsort(~np.diff(starts).astype(np.uint8), kind="stable")
    taken = np.zeros(len(index.slots) // 64 + 1, np.uint64)
    if not _choose_pilots(members, starts, largest_first, taken, index):
        raise ValueError("a table's keys must be distinct")
    _fill_slots(keys, numbered.astype(np.uint32, copy=False), index)
    return index


@compiled
def _scale(mixed: np.uint64, size: int) -> np.uint64:
    return (mixed >> _HALF) * np.uint64(size) >> _HALF


@compiled
def _bucket(key: np.uint64, bucket_count: int) -> np.uint64:
    return _scale(key * _BUCKET_MIXER, bucket_count)


@compiled
def _slot(key: np.uint64, pilot: int, slot_count: int) -> np.uint64:
    return _scale((key ^ np.uint64(pilot) * _PILOT_MIXER) * _SLOT_MIXER, slot_count)


@compiled
def _check(key: np.uint64) -> np.uint64:
    return key * _CHECK_MIXER & ~_ROW_MASK


@compiled
def find_all(index: HashIndex, keys: Hashes, rows: Rows) -> None:
    for start in range(0, len(keys), _KEYS_AT_ONCE):
        _find_some(index, keys[start : start + _KEYS_AT_ONCE], rows[start:])


@compiled
def _find_some(index: HashIndex, keys: Hashes, rows: Rows) -> None:
    """A pass for each step: the arithmetic is then vectorised, and every slot is asked for before the first is read."""
    pilots, slots = index
    for position in range(len(keys)):
        rows[position] = _bucket(keys[position], len(pilots))
    for position in range(len(keys)):
        rows[position] = pilots[rows[position]]
    for position in range(len(keys)):
        rows[position] = _slot(keys[position], rows[position], len(slots))
    for position in range(len(keys)):
        prefetch(slots, rows[position])
    for position in range(len(keys)):
        entry = slots[rows[position]] ^ _check(keys[position])
        rows[position] = choose(entry <= _ROW_MASK, entry, ZERO)


@compiled
def _fill_buckets(keys: Hashes, starts: _Starts, members: Hashes) -> None:
    """A counting sort: bucket `b` gets the keys at `members[starts[b] : starts[b + 1]]`."""
    for key in keys:
        starts[_bucket(key, len(starts) - 1)] += 1
    for bucket in range(1, len(starts)):
        starts[bucket] += starts[bucket - 1]
    for key in keys:
        its_bucket = _bucket(key, len(starts) - 1)
        starts[its_bucket] -= 1
        members[starts[its_bucket]] = key


@compiled
def _flip(taken: Hashes, members: Hashes, pilot: int, slot_count: int) -> bool:
    """Flip the bit of each member's slot, and tell whether all were free. Doing it again undoes it."""
    clashes = ZERO
    for key in members:
        word, bit = divmod(_slot(key, pilot, slot_count), _WORD_BITS)
        clashes |= taken[word] >> bit & ONE
        taken[word] ^= ONE << bit
    return clashes == ZERO  # type: ignore[no-any-return]


@compiled
def _choose_pilots(members: Hashes, starts: _Starts, buckets: Positions, taken: Hashes, index: HashIndex) -> bool:
    """`taken` has a bit for each slot. Unlike the slots, it fits in the cache."""
    for bucket in buckets:
        keys, pilot = members[starts[bucket] : starts[bucket + 1]], 0
        while not _flip(taken, keys, pilot, len(index.slots)):
            _flip(taken, keys, pilot, len(index.slots))
            pilot += 1
            if pilot == _PILOTS or pilot * len(keys) > _MOST_TRIES:
                return False
        index.pilots[bucket] = pilot
    return True


@compiled
def _fill_slots(keys: Hashes, rows: Rows, index: HashIndex) -> None:
    pilots, slots = index
    for position, key in enumerate(keys):
        slots[_slot(key, pilots[_bucket(key, len(pilots))], len(slots))] = _check(key) | rows[position]

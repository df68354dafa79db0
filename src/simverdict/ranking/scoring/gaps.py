"""The observed points that a run lacks, packed so that 100,000 such sets can be stored and compared."""

import zlib
from functools import lru_cache

import numpy as np

from simverdict.data.arrays import Bools

NO_GAPS, ALL_GAPS = b"", b"all"


def pack_gaps(lacking: Bools) -> bytes:
    """Pack a mask of lacking points. Equal masks give equal bytes."""
    if not lacking.any():
        return NO_GAPS
    return ALL_GAPS if lacking.all() else _compressed(np.packbits(lacking).tobytes())


@lru_cache(maxsize=1)
def _compressed(bits: bytes) -> bytes:
    """Neighbouring groups often have the same gaps."""
    return zlib.compress(bits, 1)

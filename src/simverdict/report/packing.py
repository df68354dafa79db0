"""Data for the page's scripts, compressed. templates/page.js unpacks it."""

import base64
import json
import math
import zlib
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from simverdict.data.arrays import Floats

BITS = 14  # which keep four digits
FLOAT_BITS = 52


def pack_json(content: Any) -> str:
    """Return content as JSON that is compressed and encoded in base 64."""
    return _packed(
        json.dumps(content, separators=(",", ":"), ensure_ascii=False, allow_nan=False).encode(errors="replace")
    )


def pack_numbers(values: ArrayLike, bits: int = FLOAT_BITS) -> str:
    """Return numbers rounded to significant `bits`, with their bytes transposed, compressed, in base 64."""
    words = np.ascontiguousarray(values, "<f8").ravel().view("<u8")
    dropped = np.uint64(1 << (FLOAT_BITS - min(bits, FLOAT_BITS)))
    words = (words + dropped // np.uint64(2)) // dropped * dropped
    return _packed(words.view(np.uint8).reshape(-1, 8).T.tobytes())


def bits_for(values: Floats) -> int:
    """Return the significant bits that keep four digits of the values' variation, however far from zero."""
    spread = float(np.nanstd(values))
    return BITS + (math.ceil(math.log2(max(abs(float(np.nanmean(values))) / spread, 1))) if spread > 0 else 0)


def _packed(content: bytes) -> str:
    return base64.b64encode(zlib.compress(content, 2)).decode()

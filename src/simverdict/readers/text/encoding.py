"""Bytes to text."""

import math

from simverdict.errors import InputError


def encoding_of(content: bytes) -> str:
    """Return the name of a codec that decodes all of the content, and drops any byte-order mark."""
    from charset_normalizer import from_bytes

    # A table is no prose, so only one character is judged as language: UTF-8 then wins wherever it is valid.
    options = {"steps": 1, "chunk_size": 1, "threshold": math.inf, "preemptive_behaviour": False}
    found = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], **options).best()  # type: ignore[arg-type]
    if found is None or "\0" in str(found):
        raise InputError(
            "It is not text in UTF-8, UTF-16 or Windows-1252, nor any other format that is read: xlsx, Parquet, "
            ".npy, .npz, GeoTIFF, NetCDF, HDF5, Zarr or GRIB."
        )
    return found.encoding.replace("utf_8", "utf_8_sig")


def as_utf8(content: bytes) -> bytes:
    """Return text in any encoding that is read as UTF-8, without a byte-order mark."""
    return content if content.isascii() and b"\0" not in content else content.decode(encoding_of(content)).encode()

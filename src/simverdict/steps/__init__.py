"""One file-to-file function for each rule of the workflow."""

import atexit
import ctypes
import gc
import os
from contextlib import suppress

STUDY_ERROR = "study_error.txt"
# The order of a threaded sum depends on the number of threads, and results must not.
ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
# Jobs fork, which is safe only without threads, and importing pyarrow would start one for its allocator.
NO_ALLOCATOR_THREAD = {"JE_ARROW_MALLOC_CONF": "background_thread:false"}
# glibc would give each large temporary array back to the system, and take a page fault for every 4 kB of the next.
# These set M_MMAP_THRESHOLD, which older versions allow up to 32 MB, and M_TRIM_THRESHOLD.
MEMORY_KEPT = (-3, 2**25), (-3, 2**26), (-1, 2**27)


def prepare_process() -> None:
    """Set this process up to give repeatable sums and to fork safely. Call it before importing numpy."""
    os.environ.update(ONE_THREAD | NO_ALLOCATOR_THREAD)
    with suppress(AttributeError):  # another C library
        for parameter, size in MEMORY_KEPT:
            ctypes.CDLL(None).mallopt(parameter, size)
    # Imports and tables make many lasting objects, and looking for garbage after every 700 costs a tenth of a job.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


def cores_of_job() -> int:
    """Return how many cores the running job may use, as its rule gives them."""
    return int(os.environ.get("SIMVERDICT_CORES", "1"))

"""One file-to-file function for each rule of the workflow."""

REFUSAL = "refusal.txt"
ATTEMPTS = 3
# The order of a threaded sum depends on the number of threads, and results must not.
ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)

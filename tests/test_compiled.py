"""Compiled loops and their cache."""

import subprocess
import sys

LOOPS = """
import sys
import numpy as np
from simverdict.data.compiled import compiled

@compiled
def _square(value):
    return value * value

@compiled
def sum_of_squares(values):
    total = 0
    for value in values:
        total += _square(value)
    return total

print(sum_of_squares(np.arange(4, dtype=sys.argv[1])), "numba.np.linalg" in sys.modules)
"""


def test_loops_that_jobs_compile_at_once_are_each_loaded_later_without_the_compiler(tmp_path):
    (script := tmp_path / "loops.py").write_text(LOOPS)

    def outputs():
        jobs = [subprocess.Popen([sys.executable, script, kind], stdout=subprocess.PIPE) for kind in ("i8", "f8")]
        return [job.communicate(timeout=300)[0].split() for job in jobs]

    assert outputs() == [[b"14", b"True"], [b"14.0", b"True"]]
    assert outputs() == [[b"14", b"False"], [b"14.0", b"False"]]

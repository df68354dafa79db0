"""What a job runs without the job server: `python -m simverdict.steps CACHE MODULE:FUNCTION PATH...`."""

import sys

from simverdict.steps.job import run_step

sys.exit(run_step(*sys.argv[1:]))

"""Following jobs on a Slurm that keeps no accounts. Snakemake would ask `sacct` about them for ever."""

import subprocess
from typing import Any

from simverdict.errors import StudyError

# Snakemake asks at least every three minutes, and a job that has ended must still be listed then.
SECONDS_LISTED = 200


def choose_status_command(executor_settings: Any) -> None:
    """Have the Slurm executor follow jobs with `squeue` where `sacct` does not work."""
    if getattr(executor_settings, "status_command", None) != "sacct" or _has_accounting():
        return
    from snakemake_executor_plugin_slurm.job_status_query import get_min_job_age

    if (seconds := get_min_job_age()) is None:
        raise StudyError("Slurm does not answer: `sacct` and `scontrol show config` both fail on this machine.")
    if seconds < SECONDS_LISTED:
        raise StudyError(
            f"Jobs cannot be followed on this Slurm: `sacct` fails, and `MinJobAge` is {seconds} seconds, so `squeue` "
            f"may miss a job's end. Ask for accounting or a `MinJobAge` of {SECONDS_LISTED}, or run simverdict "
            "without `--profile` inside one job."
        )
    executor_settings.status_command = "squeue"


def _has_accounting() -> bool:
    try:
        return not subprocess.run(["sacct", "--starttime", "now"], capture_output=True, timeout=60).returncode
    except (OSError, subprocess.TimeoutExpired):
        return False

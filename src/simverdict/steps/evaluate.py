"""The step that fans out: transform, fit, diagnose and score a batch of files."""

import os
from pathlib import Path

from simverdict.cache.resources import BASE_MB, BATCH_ATTEMPTS
from simverdict.cache.worker import evaluate_batch


def evaluate(manifest: Path) -> None:
    """Evaluate the batch of a manifest, as the attempt and with the memory that its rule gives."""
    attempt, mem_mb = int(os.environ.get("SIMVERDICT_ATTEMPT", "1")), os.environ.get("SIMVERDICT_MEM_MB", BASE_MB)
    evaluate_batch(manifest, last_attempt=attempt >= BATCH_ATTEMPTS, mem_mb=int(mem_mb))

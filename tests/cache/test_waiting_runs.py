import numpy as np
from studies import TRUTH, noisy, run_rules, series_study

from simverdict.cache import evaluation
from simverdict.measures.comparisons import Member
from simverdict.prepare.runs import PreparedRun
from simverdict.ranking.scoring.run import PLAIN, Run


def test_runs_that_wait_in_single_precision_keep_every_digit(tmp_path, monkeypatch):
    study = series_study(tmp_path, "min_coverage: 0.9")
    exact = ((noisy(0.5) * 64).round() / 64).where(TRUTH.index.day != 5)
    exact.to_csv(tmp_path / "runs" / "exact.csv")
    for values, kind in (exact, np.float32), (exact + 0.1, np.float64), (exact * 1e300, np.float64):
        run = Run(PreparedRun(None, np.zeros(0), aligned=True), {PLAIN: Member(values.to_numpy())}, {})
        assert evaluation._in_less_memory(run).values.dtype == kind
    plain = run_rules(study)
    monkeypatch.setattr(evaluation, "LARGE", 1)
    assert run_rules(study, results="again").csv == plain.csv

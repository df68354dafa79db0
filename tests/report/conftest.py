from functools import cache

import pytest


@pytest.fixture(scope="session")
def report_of(tmp_path_factory):
    from report.reports import STUDIES, Report

    return cache(lambda name: Report(STUDIES[name](tmp_path_factory.mktemp(name))))

import csv

import numpy as np
import pandas as pd

from simverdict.report.tables import write_csv


def test_text_stays_text_and_numbers_carry_12_digits(tmp_path):
    names = ["=1+1", "@x", "-a", " +b", "-0.5", 'say "a", b', "é;=1", "two\nlines"]
    numbers = [1 / 3, -0.0, np.nan, 1e-300, -np.inf, 2e15, 5, -7.25]
    flags = pd.array([True, False, None] + [True] * 5, "boolean")
    write_csv(tmp_path / "t.csv", pd.DataFrame({"=name": names, "x": numbers, "flag": flags}))
    with (tmp_path / "t.csv").open(newline="", encoding="utf-8") as file:
        text, number, flag = zip(*csv.reader(file), strict=True)
    assert text == ("'=name", "'=1+1", "'@x", "'-a", "' +b", *names[4:])
    assert number == ("x", "0.333333333333", "0", "", "1e-300", "-inf", "2e+15", "5", "-7.25")
    assert flag[:4] == ("flag", "True", "False", "")

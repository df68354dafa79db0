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


def test_numbers_of_every_size_are_spelt_as_python_spells_them(tmp_path):
    rng, powers = np.random.default_rng(0), range(-323, 309)
    short = [float(f"{digits}e{power}") for power in powers for digits in ("1", "-1.5", "0.99999999999996")]
    long = [float(f"{rng.integers(10**11, 10**12)}3e{power - 13}") for power in powers for _ in range(5)]
    numbers = [*short, *long, 5e-324, np.finfo(float).max, np.inf, 100.0, 999999999999.0, 0.0001, 0.00009999]
    write_csv(tmp_path / "t.csv", pd.DataFrame({"x": numbers}))
    assert (tmp_path / "t.csv").read_text().split() == ["x", *(f"{each:.12g}" for each in numbers)]


def test_whole_numbers_keep_all_their_digits(tmp_path):
    columns = {"rank": pd.array([1, None], "Int64"), "seed": [2**62 + 1, -3], "size": pd.array([None, 0.5], "Float64")}
    write_csv(tmp_path / "t.csv", pd.DataFrame(columns))
    assert (tmp_path / "t.csv").read_text() == "rank,seed,size\n1,4611686018427387905,\n,-3,0.5\n"


def test_texts_of_every_length_and_small_whole_numbers_keep_their_rows(tmp_path):
    rng = np.random.default_rng(0)
    words, codes = ["".join(rng.choice(list("abc"), size)) for size in range(1, 100)], rng.integers(-1, 98, 20_003)
    table = pd.DataFrame({"x": np.arange(-10_001.0, 10_002), "word": pd.Categorical.from_codes(codes, words)})
    table["plain"] = table["word"].astype(object)
    write_csv(tmp_path / "t.csv", table)
    assert (tmp_path / "t.csv").read_text() == table.to_csv(index=False, float_format="%.12g")

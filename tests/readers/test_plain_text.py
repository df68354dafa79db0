"""The compiled loops for text agree with Python's own splitting and numbers, and with the libraries on any table."""

import random
import re

import numpy as np
import pyarrow as pa
import pytest

from simverdict.errors import InputError
from simverdict.readers.tables import read_table
from simverdict.readers.text import loops, plain


@pytest.mark.parametrize("separator", [",", ";", "\t", " "])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", "\n\n"])
def test_rows_are_split_as_python_splits_them(separator, ending):
    draw = random.Random(0)
    for width in (1, 2, 7):
        least = int(separator == " " or width == 1)
        rows = [["".join(draw.choices("01.-eé", k=draw.randint(least, 20))) for _ in range(width)] for _ in range(30)]
        mark, indent = (" \t ", "  ") if separator == " " else (separator, "")
        for last in (ending, ""):
            text = ending.join(indent + mark.join(row) for row in rows) + last
            columns = plain.split(memoryview(text.encode()), separator, width)
            assert [column.to_pylist() for column in columns] == [list(column) for column in zip(*rows, strict=True)]


@pytest.mark.parametrize("text", ["", "\n", "1,2\n3\n", "1,2,3\n4\n", "1,2,\n", "1,\x0c2\n", "1,\t2\n"])
def test_other_rows_are_refused(text):
    assert plain.split(memoryview(text.encode()), ",", 2) is None


def test_decimals_are_those_of_python_to_the_last_bit():
    draw = random.Random(0)
    texts = ["0", "-0", "-0.0", ".5", "-.5", "5.", "007", str(2**53), "0.000000000000000001"]
    for _ in range(20_000):
        digits = str(draw.randrange(10 ** draw.randint(1, 15)))
        at = draw.randint(0, len(digits))
        texts.append(f"{draw.choice(['', '-'])}{digits[:at]}.{digits[at:]}")
    found = plain.decimals(pa.array(["skipped", *texts])[1:])
    assert found.tobytes() == np.array([float(text) for text in texts]).tobytes()


@pytest.mark.parametrize(
    "text",
    ["", "-", ".", "-.", "1.2.3", "1-2", "--1", "1e3", " 1", "nan", "1/2", "1:2", str(2**53 + 1), str(2**64), None],
)
def test_other_numbers_are_refused(text):
    assert plain.decimals(pa.array(["1", text, "2"])) is None


def test_a_damaged_table_reads_alike_with_and_without_the_loops(tmp_path, monkeypatch):
    def outcome(found):
        monkeypatch.setattr(loops, "_plain", found)
        try:
            table = read_table(path)
            texts = [column.to_pylist() for column in table.columns]
            return table.names, table.notes, texts, table.numbers(table.names[-1]).tobytes()
        except InputError as error:
            return str(error)

    monkeypatch.setattr(loops, "BYTES_TO_LOAD", np.inf)
    draw, path = random.Random(0), tmp_path / "run.csv"
    harms = ["", " ", "\t", "\n", "\r", "\r\n", "\n \n", ",", ";", "-", ".", "e", "\x1a", "\x1f", "\ufeff", "\n---\n"]
    for _ in range(600):
        text = "day,a,flow\n" + "".join(f"{day},x,{draw.uniform(-9, 99):.2f}\n" for day in range(12))
        text = re.sub(r"(?m)^.*,", "", text) if draw.random() < 0.2 else text
        text = text.replace(",", draw.choice([",", ";", "\t", " ", "  "])).replace("\n", draw.choice(["\n", "\r\n"]))
        for at in draw.sample(range(len(text)), draw.randint(0, 2)):
            text = text[:at] + draw.choice(harms) + text[at + draw.randint(0, 1) :]
        path.write_bytes(text.encode())
        assert outcome(plain) == outcome(None), text

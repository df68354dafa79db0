"""Rows of scores that wait on disk."""

from simverdict.cache.scratch_scores import ScratchScores


def test_rows_come_back_as_they_were_put_and_leave_no_file(tmp_path):
    scratch, runs = ScratchScores(tmp_path), [[b"one", b"", b"three"], [b"x" * 10_000], [b"", b"last"]]
    stored = []
    for rows in runs:
        stored.append(scratch.put(rows))
        assert stored[0][0] == b"one"  # reading does not move the place of the next row
    del scratch

    assert [list(each) for each in stored] == runs
    assert not list(tmp_path.iterdir())

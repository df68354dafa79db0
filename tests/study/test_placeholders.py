"""Values in commands and templates stay text."""

import random
import subprocess

import pytest

from simverdict.study.placeholders import filled_command, filled_template


def printed(command, values, folder):
    command, variables = filled_command(command, values)
    return subprocess.run(["/bin/bash", "-c", command], env=variables, cwd=folder, capture_output=True).stdout.decode()


@pytest.mark.parametrize("spelling", ["<{x}>", '"<{x}>"', "'<{x}>'", "\"<\"{x}'>'"])
def test_any_value_arrives_as_one_word_in_any_quotes(tmp_path, spelling):
    rng, pieces = random.Random(1), [*"a '\"\\$`;*#\n{}é", "$(echo b >made)", "{x}", "-1e-05", "~"]
    spelling = spelling.replace("<{x}>", "\\<{x}\\>") if spelling[0] == "<" else spelling
    for size in [0, 1, 1, 1, 2, 2, 3, 4, 6, 9] * 2:
        value = "".join(rng.choices(pieces, k=size))
        command = f": \\' \"'\" # it's a comment\nprintf '[%s]' {spelling}"
        assert printed(command, {"x": value}, tmp_path) == f"[<{value}>]"
    assert not list(tmp_path.iterdir())


def test_the_shell_keeps_its_own_braces(tmp_path):
    assert printed("x=1; echo ${x} {x} {a,b} '{print $1}'", {"x": "2"}, tmp_path) == "1 2 a b {print $1}\n"


def test_a_template_keeps_all_other_bytes():
    template = b'\xb0C\r\n{"a": {"k": {k}}, "b": "{other}", "c": ${k}}'
    assert filled_template(template, {"k": "{other}", "j": "1"}) == template.replace(b": {k}", b": {other}")

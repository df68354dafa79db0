"""Filling a parameter's value into a command or a template, where `{cmax}` stands for it."""

import re
import shlex
from collections.abc import Mapping

# `${HOME}` is the shell's own, and so is any brace with more than a name in it, as in `awk '{print $1}'`.
PLACEHOLDER = re.compile(r"(?<!\$)\{([^\W\d][\w.-]*)\}")
SHELL_TOKEN = re.compile(rf"{PLACEHOLDER.pattern}|.", re.DOTALL)
# How to spell a variable's value as it is: outside quotes, and inside each kind.
SPELLINGS = {"": '"${%s}"', '"': "${%s}", "'": "'\"${%s}\"'"}


def names_in(text: str) -> list[str]:
    """Return the names that a command or a template has in braces."""
    return list(dict.fromkeys(PLACEHOLDER.findall(text)))


def filled_template(content: bytes, values: Mapping[str, str]) -> bytes:
    """Return a file's content with the values in place of their names. All other bytes stay as they are."""
    text = PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), as_text(content))
    return text.encode("utf-8", "surrogateescape")


def as_text(content: bytes) -> str:
    """Decode a template of any encoding that extends ASCII, so that it can be encoded again without change."""
    return content.decode("utf-8", "surrogateescape")


def filled_command(command: str, values: Mapping[str, str]) -> tuple[str, dict[str, str]]:
    """Return the command for the shell, and the environment variables that it needs.

    A value that the shell could take for more than text goes in a variable, so that it is never run.
    """
    pieces, variables = list[str](), dict[str, str]()
    quote, is_escaped, in_comment = "", False, False
    for token in SHELL_TOKEN.finditer(command):
        piece = token[0]
        if token[1] in values:
            if shlex.quote(piece := values[token[1]]) != piece:
                variables[name := f"SIMVERDICT_VALUE_{list(values).index(token[1])}"] = piece
                piece = SPELLINGS[quote] % name
            is_escaped = False
        elif in_comment:
            in_comment = piece != "\n"
        elif is_escaped:
            is_escaped = False
        elif piece == "\\" and quote != "'":
            is_escaped = True
        elif piece == "#" and not quote:
            in_comment = not pieces or command[token.start() - 1].isspace()
        elif piece in ("'", '"') and quote in ("", piece):
            quote = "" if quote else piece
        pieces.append(piece)
    return "".join(pieces), variables

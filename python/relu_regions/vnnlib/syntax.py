"""S-expressions, each with the line that it starts on."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

DEPTH_LIMIT = 100

_TOKEN = re.compile(r";.*|[()]|\[[^\[\]]*\]|[^\s();\[]+|\[")


class Form(NamedTuple):
    """A word, or a parenthesised list of forms, whose `word` is empty."""

    line: int
    word: str
    items: list[Form]

    @property
    def head(self) -> str:
        """The first word of a list."""
        return self.items[0].word if self.items else ""

    def error(self, message: str) -> ValueError:
        """An error that names this form's line."""
        return ValueError(f"line {self.line}: {message}")

    def __str__(self) -> str:
        return repr(self.word[:40]) if self.word else f"({self.head[:40]} ...)"


def parse(text: str) -> Iterator[Form]:
    """The top-level forms of `text`. An index such as `[0, 1]` joins the word before it, without its spaces."""
    open_lists = [Form(0, "", [])]
    for number, line in enumerate(text.split("\n"), 1):
        for token in _TOKEN.findall(line):
            siblings = open_lists[-1].items
            if token == "(":
                siblings.append(Form(number, "", []))
                open_lists.append(siblings[-1])
                if len(open_lists) > DEPTH_LIMIT:
                    raise siblings[-1].error(f"parentheses are nested more than {DEPTH_LIMIT} deep")
            elif token == ")":
                if len(open_lists) == 1:
                    raise ValueError(f"line {number}: a ')' closes nothing")
                open_lists.pop()
                if len(open_lists) == 1:
                    yield from open_lists[0].items
                    open_lists[0].items.clear()
            elif token[0] == "[" and siblings and siblings[-1].word:
                siblings[-1] = Form(number, siblings[-1].word + "".join(token.split()), [])
            elif token[0] != ";":
                siblings.append(Form(number, token, []))
    if len(open_lists) > 1:
        raise open_lists[1].error("a '(' is never closed")
    yield from open_lists[0].items

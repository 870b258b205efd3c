"""The `relu-regions` command. Each subcommand is a module with `add_arguments(parser)` and `run(arguments)`."""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Sequence
from typing import NoReturn

from relu_regions.cli import count, info, study
from relu_regions.errors import Incomplete, TooLarge

__all__ = ["main"]

_COMMANDS = {"count": count, "info": info, "study": study}

_MISTAKE = 2
_INCOMPLETE = 3
_INTERRUPTED = 130


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message}; see {self.prog} --help")


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    sys.set_int_max_str_digits(0)  # Counts and bounds can have more digits than Python prints by default.
    try:
        arguments = _parser().parse_args([_as_value(word) for word in (sys.argv[1:] if argv is None else argv)])
        arguments.run(arguments)
    except Incomplete as error:
        return _fail(str(error), _INCOMPLETE)
    except KeyboardInterrupt:
        return _fail("interrupted", _INTERRUPTED)
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), _MISTAKE)
    except (ValueError, TypeError, TooLarge, ModuleNotFoundError) as error:
        return _fail(_with_flags(str(error)), _MISTAKE)
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="relu-regions", description="Exact regions of piecewise-affine networks.")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, module in _COMMANDS.items():
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def _as_value(word: str) -> str:
    """Argparse takes -1e-3, -inf and -1,-2 for options, unless they start with a space."""
    return f" {word}" if re.match(r"-(\.?\d|inf)", word, re.IGNORECASE) else word


def _with_flags(message: str) -> str:
    """The library names its keyword arguments. Here, each of those is a flag."""

    def flag(match: re.Match[str]) -> str:
        value = re.sub(r'[() "]', "", match[2] or "").rstrip(",")
        return f"--{match[1].replace('_', '-')} {value}".rstrip()

    return re.sub(r'\b(input_shape|activation|extent)=(\([\d, ]*\)|"\w+")?', flag, message)


def _fail(message: str, status: int) -> int:
    print("relu-regions:", *message.split(), file=sys.stderr)
    return status

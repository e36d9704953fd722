"""The `scoreline` command: `serve`, and a subcommand for each verb."""

import argparse
import os
import sys
import traceback
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from scoreline import __version__
from scoreline.cli.help import manual
from scoreline.cli.progress import progress_line
from scoreline.core.errors import Invalid, Refusal, quote
from scoreline.readers.upload import Part, Upload
from scoreline.schemas.overview import printable
from scoreline.service.sources import any_files
from scoreline.service.steps import as_refusal, prepare
from scoreline.service.verb import Verb
from scoreline.service.verbs import VERBS
from scoreline.writers.formats import Format

NOT_PASSED, REFUSED, FAILED, INTERRUPTED = 1, 2, 3, 130
OUTPUT = "output="
SUFFIXES = {"md": "markdown", "txt": "text", "xml": "junit"}


def main(arguments: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if arguments is None else arguments)
    if not words or words[0] not in VERBS:
        return _serve(words)
    try:
        return _answer(VERBS[words[0]], words[1:])
    except (Refusal, MemoryError) as error:
        refusal = as_refusal(error)
        print(f"scoreline: {printable(refusal.detail)} [{refusal.code}]", file=sys.stderr)
        return REFUSED
    except KeyboardInterrupt:
        return INTERRUPTED
    except Exception:
        # Python's own status would be 1, which says that a check did not pass.
        traceback.print_exc()
        return FAILED


def _serve(words: list[str]) -> int:
    """All that is not a verb, which includes the help that lists them."""
    parser = argparse.ArgumentParser(
        prog="scoreline", description="Scores models.", epilog="scoreline COMMAND --help says what a command takes."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for verb in VERBS.values():
        commands.add_parser(verb.name, help=verb.summary)
    command = commands.add_parser(
        "serve", help="Run the HTTP server.", description="Run the server. Other settings are SCORELINE_* variables."
    )
    command.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
    command.add_argument("--port", type=int, default=8000, help="the port to listen on (default: %(default)s)")
    command.add_argument("--workers", type=int, help="server processes (default: 1)")
    given = parser.parse_args(words or ["--help"])
    if not 0 <= given.port < 1 << 16:
        command.error("--port must be from 0 to 65535")
    if given.workers is not None and given.workers < 1:
        command.error("--workers must be 1 or more")

    from scoreline.server.serving import serve

    serve(given.host, given.port, given.workers)
    return 0


def _answer(verb: Verb[Any, Any], words: list[str]) -> int:
    if not words or {"-h", "--help"} & set(words):
        name = next((word for word in words[:1] if verb.parameter and not word.startswith("-")), None)
        _write(manual(verb, name).encode())
        return 0 if words else REFUSED
    subject = verb.find(words.pop(0) if verb.parameter else "")
    outputs = [word.removeprefix(OUTPUT) for word in words if word.startswith(OUTPUT)]
    words = [word for word in words if not word.startswith(OUTPUT)]
    named = {path: _format_of(path, verb, words) for path in outputs}
    upload = _upload(words)
    with progress_line(sys.stderr) as report:
        prepared = prepare(verb, subject, upload, replace(any_files(), report=report), "text")
        if prepared.format.is_binary and sys.stdout.isatty() and not outputs:
            raise Invalid("invalid_option", "That format is binary. Send it to a file, with output=PATH.", "format")
        answer = prepared.run()
        for path, own in named.items():
            try:
                Path(path).expanduser().write_bytes((own or prepared.format).write(answer))
            except OSError as error:
                raise Invalid("unwritable_file", f"Cannot write {path!r}: {error.strerror}.", "output") from None
    if not outputs:
        content = prepared.format.write(answer)
        _write(content if prepared.format.is_binary or content.endswith(b"\n") else content + b"\n")
    return 0 if verb.has_passed(answer) else NOT_PASSED


def _format_of(path: str, verb: Verb[Any, Any], words: list[str]) -> Format[Any] | None:
    """That of a file to write. None where `format` names it."""
    if os.path.realpath(path) in (os.path.realpath(word.split("=@", 1)[-1].removeprefix("source=")) for word in words):
        raise Invalid("conflict", f"output would overwrite {path!r}, which the request reads.", "output")
    if any(word.startswith("format=") for word in words):
        return None
    suffix = Path(path).suffix.lower().removeprefix(".")
    if found := verb.formats.get(SUFFIXES.get(suffix, suffix)):
        return found
    detail = f"The suffix of {path!r} names no format of {verb.name}. Send format: {', '.join(verb.formats)}."
    raise Invalid("invalid_option", detail, "output")


def _upload(words: list[str]) -> Upload:
    query, parts = [], []
    for word in words:
        name, is_field, value = word.partition("=")
        # A path may hold an equals sign, as day=3/part-0.parquet does.
        if os.path.isfile(word) or not (is_field or word.startswith("--")):
            parts.append(_part("data", word))
        elif name.startswith("-"):
            raise Invalid(
                "unknown_field", f"{quote(word)} is not an option. Write a field as {name.lstrip('-')}=VALUE."
            )
        elif value.startswith("@"):
            parts.append(_part(name, value[1:]))
        else:
            query.append((name, value))
    return Upload(query=query, parts=parts)


def _part(name: str, path: str) -> Part:
    return Part(name, path, "", sys.stdin.buffer.read()) if path == "-" else Part.of_file(name, path)


def _write(output: bytes) -> None:
    try:
        sys.stdout.buffer.write(output)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has what it wants, as `head` does. Python would flush again as it exits, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

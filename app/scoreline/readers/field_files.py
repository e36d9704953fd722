"""A file of a request's fields that a person wrote, such as a gate, and the line on which a field stands in it."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from scoreline.core.errors import Refusal, Unreadable
from scoreline.readers.lists import plain, step_into

WITH_COMMENTS = (".yaml", ".yml", ".toml")
LINE_MARK = "_at_line_"


@dataclass(frozen=True)
class FieldFile:
    name: str
    text: str
    field: str
    """The one that it was sent for, or `request`."""

    def fields(self) -> dict[str, Any]:
        value = self._parsed(self.text)
        # The top of a TOML file is a table, so there a list stands under its field's name.
        if type(value) is dict and (self.field == "request" or self.field in value):
            return value
        if self.field == "request":
            raise Unreadable("invalid_fields", f"{self.name} must hold fields by name, such as rules.")
        return {self.field: value}

    def place(self, field: str) -> str:
        """A sentence on where a field such as `rules[1].min` stands, with a space before it; empty if not here.

        Only some parsers keep positions. So the field's key is marked with its line, and the text is parsed again.
        """
        with suppress(Refusal, IndexError):
            fields = self.fields()
            path = re.findall(r"[^.\[\]]+", field)
            while (value := step_into(fields, path)) is None:
                path.pop()
            if path[-1].isdecimal() and type(value) is dict:
                path += list(value)[:1]
            while (key := path.pop()).isdecimal():
                pass
            word = re.compile(rf"\b{re.escape(key)}\b")
            lines = (word.sub(rf"\g<0>{LINE_MARK}{n}", line) for n, line in enumerate(self.text.split("\n"), 1))
            for name in step_into(replace(self, text="\n".join(lines)).fields(), path) or ():
                if name.startswith(key + LINE_MARK):
                    return f" See {self.name}, line {name.rpartition(LINE_MARK)[2]}."
        return ""

    def _parsed(self, text: str) -> Any:
        import tomllib

        from ruamel.yaml import YAML, AliasEvent
        from ruamel.yaml.error import YAMLError

        try:
            if not self.name.lower().endswith(WITH_COMMENTS):
                return json.loads(text)
            if self.name.lower().endswith(".toml"):
                return plain(tomllib.loads(text))
            # YAML 1.2, in which the field `on` and the country NO are text.
            yaml = YAML(typ="safe", pure=True)
            for event in yaml.parse(text):
                if isinstance(event, AliasEvent):
                    # A few nested aliases can stand for billions of values.
                    raise ValueError(f"aliases are not read (at line {event.start_mark.line + 1})")
            return plain(yaml.load(text))
        except (YAMLError, ValueError, TypeError, KeyError, RecursionError) as error:
            mark = getattr(error, "problem_mark", None)
            cause = f"{getattr(error, 'problem', '')} (at line {mark.line + 1})" if mark else str(error)
            raise Unreadable("invalid_fields", f"{self.name} cannot be read: {cause[:300]}.") from None

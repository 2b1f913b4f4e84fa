"""What a JSON schema says of each field of a record, and so which of its values are the same."""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property, lru_cache
from typing import Any

from suffice.answers import wording
from suffice.answers.dates import iso_date
from suffice.answers.schema_work import in_place
from suffice.answers.text import words

compact = json.JSONEncoder(sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode

DEEPEST = 20
"""Anything nested deeper is one value."""
_DECIMAL = re.compile(r"-?(?:0|[1-9]\d*)\.\d+")
_AMOUNT = re.compile(r"[$€£]?([1-9]\d{0,2}(?:,\d{3})+\.\d+|\d+(?:\.\d\d?)?)")
"""Not 1,250 or €1.250, which some countries read the other way round."""
_LONGEST_NAME = 200
_KIND_OF_NOTE = re.compile(r"[a-z](?:_n|N)otes?$")
_REFERENCES = re.compile(r"[A-Z#/ -]*\d[A-Z\d#/ -]*")


class Field:
    """One place in a record. The items of a list share their list's `path`.

    `named` are the paths that the user wants counted, whatever they hold.
    """

    def __init__(
        self,
        root: Mapping[str, Any],
        schemas: Sequence[object],
        named: Collection[tuple[str, ...]] = (),
        path: tuple[str, ...] = (),
        depth: int = 0,
    ) -> None:
        self._root, self._named, self.path, self.depth = root, named, path, depth
        self._children: dict[str, Field] = {}
        found: dict[int, dict[str, Any]] = {}
        waiting = [schema for schema in schemas if isinstance(schema, dict)]
        while waiting:
            if id(schema := waiting.pop()) not in found:
                found[id(schema)] = schema
                waiting += in_place(root, schema)
        self._schemas = list(found.values())
        """All that may apply here, with references and alternatives followed."""

    @classmethod
    def of(cls, schema: Mapping[str, Any], named: Sequence[str] | None = None) -> "Field":
        return cls(schema, [schema], {(name,) for name in named or ()})

    @cached_property
    def declared(self) -> set[str]:
        """The names of its own fields."""
        return {name for names in self._stated("properties") for name in names}

    @cached_property
    def item(self) -> "Field":
        return self._below(self._stated("items"), self.path)

    def child(self, name: str) -> "Field":
        if name not in self._children:
            listed = [each[name] for each in self._stated("properties") if name in each]
            schemas = listed or self._stated("additionalProperties")
            self._children[name] = self._below(schemas, (*self.path, name))
        return self._children[name]

    @cached_property
    def is_label(self) -> bool:
        return bool(self._stated("enum") or self._stated("const"))

    @cached_property
    def is_set(self) -> bool:
        return any(self._stated("uniqueItems"))

    def variant(self, record: Mapping[str, Any]) -> object:
        """Equal for records whose fields may be mixed: not a cat's with a dog's in a union."""
        if not self._is_union:
            return sorted(record.keys() - self.declared)
        return {name: record[name] if self.child(name)._is_tag else None for name in record}

    def is_free_text(self, values: Collection[Any]) -> bool:
        """Whether these samples show it to hold wording that can't be voted on."""
        if not self._is_plain:
            return False
        if all(map(self._is_commentary, values)):
            return True
        texts = [text for value in values if (text := self._plain_text(value))]
        return 2 * len(texts) > len(values) and wording.is_worded_freely(self.path[-1], texts)

    def key(self, value: Any) -> str:
        """Equal for values that mean the same."""
        meaning = self.meaning(value)
        return compact(meaning if meaning or self.depth else value)

    def meaning(self, value: Any) -> Any:
        """The value in one spelling, without any commentary."""
        if self.depth > DEEPEST:
            return value
        if isinstance(value, dict):
            parts = ((name, self.child(name), part) for name, part in value.items())
            return {name: f.meaning(part) for name, f, part in parts if not f._is_commentary(part)}
        if isinstance(value, list):
            items = [self.item.meaning(item) for item in value]
            return sorted(items, key=compact) if self.is_set else items
        return self._text_meaning(value) if isinstance(value, str) else value

    def respelt(self, value: Any) -> Any:
        """With dates and amounts that are written for people in the spelling that JSON expects."""
        if isinstance(value, dict):
            return {name: self.child(name).respelt(part) for name, part in value.items()}
        if isinstance(value, list):
            return [self.item.respelt(item) for item in value]
        if isinstance(value, str) and "date" in self._stated("format"):
            return iso_date(value) or value
        if isinstance(value, str) and self._takes_numbers and (amount := _AMOUNT.fullmatch(value)):
            return amount[1].replace(",", "")
        return value

    def _text_meaning(self, text: str) -> str:
        if self._is_plain:
            return _plain_meaning(text) if len(text) <= _LONGEST_NAME else text
        if self._takes_numbers and _DECIMAL.fullmatch(text):
            return text.rstrip("0").rstrip(".")
        if "date-time" in self._stated("format"):
            with suppress(ValueError, OverflowError):
                moment = datetime.fromisoformat(text)
                return (moment.astimezone(UTC) if moment.tzinfo else moment).isoformat()
        return (iso_date(text) or text) if "date" in self._stated("format") else text

    def _is_commentary(self, value: Any) -> bool:
        if not self._is_named_as_commentary or (text := self._plain_text(value)) is None:
            return False
        # A credit note or a delivery note is a document, which its number stands for.
        return not (_KIND_OF_NOTE.search(self.path[-1]) and _REFERENCES.fullmatch(text))

    def _plain_text(self, value: Any) -> str | None:
        """The words of a string or a list of strings, if they needn't count."""
        if self.path in self._named or not self._is_plain:
            return None
        if isinstance(value, list) and self.item._is_plain:
            return " ".join(value) if all(isinstance(item, str) for item in value) else None
        return "" if value is None else value if isinstance(value, str) else None

    @cached_property
    def _is_named_as_commentary(self) -> bool:
        return wording.is_commentary(self.path[-1])

    @cached_property
    def _is_plain(self) -> bool:
        """Whether the schema leaves its text free."""
        is_formatted = self._stated("format") or self._stated("pattern")
        return not (is_formatted or self.is_label or self._takes_numbers)

    @cached_property
    def _takes_numbers(self) -> bool:
        return any("number" in types for types in self._stated("type"))

    @cached_property
    def _is_union(self) -> bool:
        return len(self._stated("properties")) > 1

    @cached_property
    def _is_tag(self) -> bool:
        """Whether it can tell the members of a union apart."""
        return len(self._stated("const")) + len(self._stated("enum")) > 1

    def _stated(self, keyword: str) -> list[Any]:
        return [schema[keyword] for schema in self._schemas if keyword in schema]

    def _below(self, schemas: Sequence[object], path: tuple[str, ...]) -> "Field":
        return Field(self._root, schemas, self._named, path, self.depth + 1)


@lru_cache(maxsize=4096)
def _plain_meaning(text: str) -> str:
    return text if "\n" in text.strip() else iso_date(text) or words.fold(text)

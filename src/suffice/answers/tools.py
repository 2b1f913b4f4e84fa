"""Votes on tool calls: first on which tools are called, and then on their arguments.

An answer is the JSON of a reply's calls. Two answers are one vote if they differ only in free
wording, such as a search query or a question for the user, since no two samples word those alike.
The group is named after the most typical of its answers, so the winner is always a real call.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from suffice.answers.fields import compact
from suffice.answers.grouping import ByKey
from suffice.answers.reader import Reader
from suffice.answers.structured import decoded, json_key
from suffice.answers.wording import what_counts

IN_TEXT = "(text)"
"""The vote of a sample that called no tool and gave no short answer."""

_CALLS = '[{"arguments":'


def tool_reader(
    tools: object = None, fields: Sequence[str] | None = None, text: Reader | None = None
) -> Reader:
    """`tools` are those on offer, and `fields` the only arguments that count.

    With `text`, a reply that calls no tool is read by that. Without, it has no vote.
    """
    outline = partial(_outline, labels=frozenset(_enum_values(tools)), fields=fields)
    plain = text or Reader("", lambda _: None, json_key)

    def extract(reply: str) -> str | None:
        match decoded(reply):
            case [{"content": _, "tool_calls": calls}] | [{"tool_calls": list(calls)}]:
                return _read_calls(calls, fields)
        return plain.extract(reply)

    def key(answer: str) -> Hashable:
        return ("calls", outline(answer)) if is_call(answer) else plain.key(answer)

    def value(answer: str) -> str:
        return answer if is_call(answer) else plain.value(answer)

    return replace(
        plain,
        extract=extract,
        key=key,
        value=value,
        is_free_text=lambda answer: not is_call(answer) and plain.is_free_text(answer),
        heading=_tools_called,
        group=_ByOutline,
        typed=lambda answer, _: answer,
        record=None,
    )


def is_call(answer: str) -> bool:
    return answer.startswith(_CALLS) and bool(decoded(answer))


class _ByOutline(ByKey):
    """Groups as `ByKey` does, but names a group of calls after its most typical member."""

    def __init__(self, key: Callable[[str], Hashable], value: Callable[[str], str]) -> None:
        super().__init__(key, value)
        self._times: Counter[str] = Counter()

    def add(self, answer: str) -> None:
        self._times[answer] += 1
        super().add(answer)
        if len(self.names) > 1:
            self._regroup()

    def _regroup(self) -> None:
        super()._regroup()
        groups: dict[str, list[str]] = {}
        for answer in filter(is_call, self.names):
            groups.setdefault(self.names[answer], []).append(answer)
        for members in groups.values():
            self.names.update(dict.fromkeys(members, self._most_typical(members)))

    def _most_typical(self, answers: Sequence[str]) -> str:
        """The commonest, and among those the one whose words the most samples share."""
        words = {answer: set(re.findall(r"\w+", answer.lower())) for answer in answers}
        used = Counter(word for answer in answers for word in words[answer])
        return max(
            answers, key=lambda a: (self._times[a], sum(used[w] for w in words[a]) / len(words[a]))
        )


def _read_calls(calls: Any, fields: Sequence[str] | None) -> str | None:
    """The calls' names and arguments, sorted, as calls made together have no order."""
    try:
        read = []
        for call in calls:
            if custom := call.get("custom"):
                name, arguments = custom["name"], custom["input"]
            else:
                name, arguments = call["function"]["name"], call["function"].get("arguments") or {}
                if isinstance(arguments, str):
                    (arguments,) = decoded(arguments)
            if not name or not isinstance(name, str):
                return None
            # A call that has none of the fields counts whole, since it is to another tool.
            if fields and isinstance(arguments, dict) and arguments.keys() & fields:
                arguments = {key: value for key, value in arguments.items() if key in fields}
            read.append(compact({"name": name, "arguments": arguments}))
        return f"[{','.join(sorted(read))}]".encode().decode() if read else None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None


def _tools_called(answer: str) -> str:
    if not is_call(answer):
        return IN_TEXT
    return compact(sorted(str(call.get("name")) for call in decoded(answer)[0]))


def _outline(answer: str, labels: Collection[str], fields: Sequence[str] | None) -> str:
    """The calls without their free wording. An argument that the caller named counts as it is."""

    def kept(name: str, value: Any) -> Any:
        if fields and name in fields:
            return value
        if isinstance(value, dict):
            inner = {key: kept(key, item) for key, item in value.items()}
            return {key: item for key, item in inner.items() if item is not ...}
        if isinstance(value, list):
            return [item for item in (kept(name, each) for each in value) if item is not ...]
        if not isinstance(value, str) or value in labels:
            return value
        counted = what_counts(name, value)
        return ... if counted is None else counted

    outlines = [
        compact([call.get("name"), kept("", {"": call.get("arguments")})])
        for call in decoded(answer)[0]
    ]
    return ",".join(sorted(outlines))


def _enum_values(schema: object) -> list[str]:
    """The labels that any of the tools' parameters offer."""
    found, waiting = [], [schema]
    while waiting:
        if isinstance(part := waiting.pop(), Mapping):
            if isinstance(labels := part.get("enum"), list):
                found += [label for label in labels if isinstance(label, str)]
            waiting += part.values()
        elif isinstance(part, list | tuple):
            waiting += part
    return found

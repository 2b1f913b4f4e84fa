"""A row's question: its column with any passage, a template, or a chat."""

from collections.abc import Mapping
from typing import Any, TypeAlias

from suffice.datasets.cells import as_json
from suffice.datasets.layout import Layout, plain
from suffice.datasets.options import Options
from suffice.datasets.reading import Reading
from suffice.datasets.template import filled
from suffice.datasets.values import BadRow, is_blank, nested_value, text_value

_ROLES = ("system", "developer", "user", "assistant")

Asked: TypeAlias = str | list[dict[str, str]]


def last_text(question: Asked) -> str:
    return question if isinstance(question, str) else question[-1]["content"]


def with_last_text(question: Asked, text: str) -> Asked:
    if isinstance(question, str):
        return text
    return [*question[:-1], {"role": "user", "content": text}]


def from_template(
    columns: Mapping[str, Any], layout: Layout, reading: Reading, options: Options | None
) -> str:
    texts = {
        field: options.listing if options and name == layout.option_list else _text(columns, name)
        for field, name in zip(reading.fields, layout.parts, strict=True)
    }
    if not any(texts.values()):
        raise BadRow("every column of the template is empty")
    return filled(reading.template or "", texts)


def from_columns(columns: Mapping[str, Any], layout: Layout) -> tuple[Asked, str | None]:
    """The question, and the reply with which its chat ended."""
    name = layout.question or ""
    question, reply = _question_and_reply(columns[name], name)
    own = last_text(question)
    said = own if isinstance(question, str) else "\n".join(m["content"] for m in question)
    texts = []
    for part in layout.parts:
        if part == name:
            texts.append(own)
        elif (passage := _text(columns, part)) not in said:  # It may have been joined already.
            if own in passage and plain(part) in ("text", "input", "inputtext"):
                raise BadRow(
                    f"{part!r} repeats the question, so it may hold the answer as well as a "
                    f'passage. Choose with --template "{{{name}}}" or --template "{{{part}}}"'
                )
            texts.append(passage)
    return with_last_text(question, "\n\n".join(texts)), reply


def _text(columns: Mapping[str, Any], name: str) -> str:
    value = columns[name]
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        value = "\n".join(value)
    return text_value(as_json(value) if isinstance(value, list | dict) else value, repr(name))


def _question_and_reply(value: Any, name: str) -> tuple[Asked, str | None]:
    if is_blank(value) or value == []:
        raise BadRow(f"the question ({name!r}) is empty")
    if plain(name) == "messages":
        value = nested_value(value, name)
    if isinstance(value, dict):
        example = f"{name}.{next(iter(value), 'text')}"
        raise BadRow(f"the question ({name!r}) is an object, not text. Name a path, as {example!r}")
    if not isinstance(value, list):
        return text_value(value, f"the question ({name!r})"), None
    messages = [_message(message) for message in value]
    reply = messages.pop()["content"] if messages and messages[-1]["role"] == "assistant" else None
    if not messages or messages[-1]["role"] != "user" or not messages[-1]["content"]:
        raise BadRow("the messages must end with the user's question, or with one reply to it")
    return messages, reply


def _message(message: Any) -> dict[str, str]:
    if not isinstance(message, dict) or message.get("role") not in _ROLES:
        raise BadRow(f"each message needs content and a role, one of {', '.join(_ROLES)}")
    content = message.get("content")
    if isinstance(content, list):
        if not all(isinstance(part, dict) and part.get("type") == "text" for part in content):
            raise BadRow("a message has a part that is not text")
        content = "\n".join(text_value(part.get("text"), "a message") for part in content)
    return {"role": message["role"], "content": text_value(content, "a message")}

"""Messages and parameters in OpenAI's shape, as arguments for google-genai."""

import base64
import mimetypes
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any
from urllib.parse import urlsplit

import orjson

from suffice._messages import Message, Request
from suffice.errors import InputError
from suffice.protocols.neutral import image_url, inline_image, settings

Fields = dict[str, Any]

MADE_UP_ID = "call_at_"
"""How an id begins that we gave to a call without one. Gemini is not sent those."""
_LEVELS = ("minimal", "low", "medium", "high", "xhigh")
_TOOL_MODES = {"auto": "AUTO", "none": "NONE", "required": "ANY"}
_TIERS = {"auto": None, "default": "standard", "fast": "priority"}
"""Those that Gemini names otherwise."""
_NO_EQUAL = ("parallel_tool_calls", "verbosity")
"""Frameworks send these unasked, and Gemini has no such settings."""


def build_call(request: Request) -> Fields:
    config: Fields = {
        "max_output_tokens": request.max_tokens,
        "candidate_count": request.n if request.n > 1 else None,
        # Either would make more billed requests than the one that was reserved.
        "automatic_continuation": False,
        "automatic_function_calling": {"disable": True},
    }
    for name, value in settings(request.params, labels=False).items():
        if name not in _NO_EQUAL:
            config |= _parameter(name, value)
    try:
        system, contents = _conversation(request.messages)
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        raise InputError(f"Gemini can't take these messages: {error!r}.") from None
    if system:
        config["system_instruction"] = {"parts": system}
    return {"contents": contents, "config": config}


def _thinking(effort: str) -> Fields:
    if effort == "none":
        return {"thinking_config": {"thinking_budget": 0}}
    if effort not in _LEVELS:
        raise ValueError(f"use none, {', '.join(_LEVELS)}")
    return {"thinking_config": {"thinking_level": effort.upper()}}


def _response_format(form: Mapping[str, Any]) -> Fields:
    if form["type"] == "text":
        return {}
    schema = None if form["type"] == "json_object" else form["json_schema"]["schema"]
    return {"response_mime_type": "application/json", "response_json_schema": schema}


def _tools(tools: Sequence[Mapping[str, Any]]) -> Fields:
    declarations = [
        {
            "name": tool["function"]["name"],
            "description": tool["function"].get("description"),
            "parameters_json_schema": tool["function"].get("parameters"),
        }
        for tool in tools
    ]
    return {"tools": [{"function_declarations": declarations}]} if declarations else {}


def _tool_choice(choice: str | Mapping[str, Any]) -> Fields:
    calling: Fields
    if isinstance(choice, str):
        calling = {"mode": _TOOL_MODES[choice]}
    else:
        calling = {"mode": "ANY", "allowed_function_names": [choice["function"]["name"]]}
    return {"tool_config": {"function_calling_config": calling}}


_SAME_NAME = (
    *("temperature", "top_p", "top_k", "seed", "presence_penalty", "frequency_penalty"),
    *("safety_settings", "thinking_config"),
)
_TRANSLATED: dict[str, Callable[[Any], Fields]] = {
    "stop": lambda stop: {"stop_sequences": [stop] if isinstance(stop, str) else list(stop)},
    "reasoning_effort": _thinking,
    "response_format": _response_format,
    "service_tier": lambda tier: {"service_tier": _TIERS.get(tier, tier)},
    "tools": _tools,
    "tool_choice": _tool_choice,
}


def _parameter(name: str, value: object) -> Fields:
    if name in _SAME_NAME:
        return {name: value}
    if name not in _TRANSLATED:
        known = ", ".join([*_SAME_NAME, *_TRANSLATED])
        raise InputError(f"Gemini has no parameter {name!r}. Leave it out, or use one of: {known}.")
    try:
        return _TRANSLATED[name](value)
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        raise InputError(f"Gemini can't take this {name}: {error!r}.") from None


def _conversation(messages: Sequence[Message]) -> tuple[list[Fields], list[Fields]]:
    """The system instruction's parts, and the turns."""
    system: list[Fields] = []
    turns: list[Fields] = []
    tool_names: dict[str, str] = {}
    for message in _results_in_order(messages):
        role, parts = message["role"], _parts(message.get("content"))
        if role in ("system", "developer"):
            system += parts
            continue
        if role == "assistant":
            if parts:
                parts[-1] |= _signature(message)
            for call in message.get("tool_calls") or []:
                tool_names[call["id"]] = call["function"]["name"]
                parts.append(_call_part(call))
        elif role == "tool":
            output = "".join(part.get("text", "") for part in parts)
            images = [part for part in parts if "text" not in part]
            answered = message["tool_call_id"]
            response = {"error" if message.get("is_error") else "output": output}
            result = {**_own_id(answered), "name": tool_names[answered], "response": response}
            parts = [{"function_response": result}, *images]
        elif role != "user":
            raise ValueError(f"there is no role {role!r}")
        speaker = "model" if role == "assistant" else "user"
        if turns and turns[-1]["role"] == speaker:  # Parallel calls' results must be one turn.
            turns[-1]["parts"] += parts
        elif parts:
            turns.append({"role": speaker, "parts": parts})
    if not turns:
        raise ValueError("it needs a message from the user")
    return system, turns


def _results_in_order(messages: Sequence[Message]) -> Iterator[Message]:
    """Models that give calls no ids match results to them by their order."""
    places: dict[str, int] = {}
    for are_results, run in groupby(messages, lambda message: message["role"] == "tool"):
        if are_results:
            yield from sorted(run, key=lambda result: places[result["tool_call_id"]])
            continue
        for message in run:
            places |= {call["id"]: i for i, call in enumerate(message.get("tool_calls") or [])}
            yield message


def _parts(content: str | Sequence[Mapping[str, Any]] | None) -> list[Fields]:
    if not content:
        return []
    if isinstance(content, str):
        return [{"text": content}]
    if others := [part["type"] for part in content if part["type"] not in ("text", "image_url")]:
        raise ValueError(f"only text and images are supported, not {others[0]}")
    return [
        {"text": part["text"]} if part["type"] == "text" else _image_part(image_url(part))
        for part in content
    ]


def _image_part(url: str) -> Fields:
    """A link is handed to Google as it is, and never fetched here."""
    if inline := inline_image(url):
        media, data = inline
        return {"inline_data": {"mime_type": media, "data": base64.b64decode(data, validate=True)}}
    link = urlsplit(url)
    if link.scheme not in ("http", "https", "gs"):
        raise ValueError("an image_url must be a data URL, or an http, https or gs link")
    return {"file_data": {"file_uri": url, "mime_type": mimetypes.guess_type(link.path)[0]}}


def _call_part(call: Mapping[str, Any]) -> Fields:
    function = call["function"]
    arguments = orjson.loads(function.get("arguments") or "{}")
    called = {**_own_id(call["id"]), "name": function["name"], "args": arguments}
    return {"function_call": called, **_signature(call)}


def _own_id(name: str) -> Fields:
    return {} if name.startswith(MADE_UP_ID) else {"id": name}


def _signature(holder: Mapping[str, Any]) -> Fields:
    signature = (holder.get("extra_content") or {}).get("google", {}).get("thought_signature")
    return {"thought_signature": base64.b64decode(signature)} if signature else {}

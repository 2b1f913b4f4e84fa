"""Messages and parameters in OpenAI's shape, as arguments for google-genai."""

import base64
import mimetypes
from collections.abc import Callable, Mapping, Sequence
from typing import Any
from urllib.parse import unquote_to_bytes, urlsplit

import orjson

from suffice._messages import Message, Request
from suffice.errors import InputError

Fields = dict[str, Any]

_LEVELS = ("minimal", "low", "medium", "high", "xhigh")
_TOOL_MODES = {"auto": "AUTO", "none": "NONE", "required": "ANY"}
_TIERS = {"auto": None, "default": "standard", "fast": "priority"}
"""Those that Gemini names otherwise."""
_CACHE_HINTS = ("prompt_cache_key", "prompt_cache_options", "prompt_cache_retention")
"""They change no reply, and Gemini's cache needs none."""


def build_call(request: Request) -> Fields:
    config: Fields = {
        "max_output_tokens": request.max_tokens,
        "candidate_count": request.n if request.n > 1 else None,
        # Either would make more billed requests than the one that was reserved.
        "automatic_continuation": False,
        "automatic_function_calling": {"disable": True},
    }
    for name, value in request.params.items():
        if value is not None and name not in _CACHE_HINTS:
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
    for message in messages:
        role, parts = message["role"], _parts(message.get("content"))
        if role in ("system", "developer"):
            system += parts
            continue
        if role == "assistant":
            for call in message.get("tool_calls") or []:
                tool_names[call["id"]] = call["function"]["name"]
                parts.append(_call_part(call))
        elif role == "tool":
            output = "".join(part.get("text", "") for part in parts)
            images = [part for part in parts if "text" not in part]
            name = tool_names[message["tool_call_id"]]
            parts = [{"function_response": {"name": name, "response": {"output": output}}}, *images]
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


def _parts(content: str | Sequence[Mapping[str, Any]] | None) -> list[Fields]:
    if not content:
        return []
    if isinstance(content, str):
        return [{"text": content}]
    if others := [part["type"] for part in content if part["type"] not in ("text", "image_url")]:
        raise ValueError(f"only text and images are supported, not {others[0]}")
    return [
        {"text": part["text"]} if part["type"] == "text" else _image_part(part["image_url"])
        for part in content
    ]


def _image_part(image: str | Mapping[str, Any]) -> Fields:
    """A link is handed to Google as it is, and never fetched here."""
    url = image if isinstance(image, str) else image["url"]
    if url[:5].lower() == "data:":
        head, _, data = url[5:].partition(",")
        media, *options = head.lower().split(";")
        if not (media.startswith("image/") and "base64" in options):
            raise ValueError("an image's data URL must start like data:image/png;base64,")
        content = base64.b64decode(b"".join(unquote_to_bytes(data).split()), validate=True)
        return {"inline_data": {"mime_type": media, "data": content}}
    link = urlsplit(url)
    if link.scheme not in ("http", "https", "gs"):
        raise ValueError("an image_url must be a data URL, or an http, https or gs link")
    return {"file_data": {"file_uri": url, "mime_type": mimetypes.guess_type(link.path)[0]}}


def _call_part(call: Mapping[str, Any]) -> Fields:
    function = call["function"]
    arguments = orjson.loads(function.get("arguments") or "{}")
    part: Fields = {"function_call": {"name": function["name"], "args": arguments}}
    if signature := call.get("extra_content", {}).get("google", {}).get("thought_signature"):
        part["thought_signature"] = base64.b64decode(signature)
    return part

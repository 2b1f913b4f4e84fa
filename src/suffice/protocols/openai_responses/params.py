"""Parameters under their chat names as the Responses API's, and back.

The main difference is that chat nests a tool or a format under its type's name, and Responses
keeps it flat.
"""

from collections.abc import Mapping
from typing import Any

from suffice.errors import InputError
from suffice.protocols.base import Document
from suffice.protocols.caller import Unsupported
from suffice.protocols.neutral import omitting, picked, present

PROTOCOL = "responses"
_NEEDS_STATE = "previous_response_id", "conversation", "background", "prompt", "context_management"
_TOOL_FIELDS = "name", "description", "parameters", "strict", "format"
_SHOWN_REASONING = "summary", "context"
"""Those of its settings that chat lacks and that cost nothing."""


def write_params(params: Mapping[str, Any]) -> Document:
    """Any that isn't known here is sent as it is, since it may be one of the API's own."""
    # A seed is varied for each sample anyway, so the votes are the same without it.
    body = {"store": False, **omitting(params, ["seed"])}
    if not body["store"]:  # The next turn then needs the reasoning itself.
        body["include"] = sorted({"reasoning.encrypted_content", *body.get("include", ())})
    if effort := body.pop("reasoning_effort", None):
        body["reasoning"] = {**body.get("reasoning", {}), "effort": effort}
    form = body.pop("response_format", None)
    if text := present({"format": form and _flat(form), "verbosity": body.pop("verbosity", None)}):
        body["text"] = {**body.get("text", {}), **text}
    if tools := body.get("tools"):
        body["tools"] = list(map(_write_tool, tools))
    if isinstance(choice := body.get("tool_choice"), Mapping):
        body["tool_choice"] = choice = _flat(choice)
        if "tools" in choice:
            choice["tools"] = list(map(_flat, choice["tools"]))
    return body


def _write_tool(tool: Mapping[str, Any]) -> Document:
    if tool["type"] == "function":  # Here a tool is strict by default, and in chat it is not.
        return {"strict": False, "parameters": None, **present(_flat(tool))}
    if tool["type"] != "custom":
        raise InputError("Tools must be of type function or custom: hosted ones cost extra.")
    flat = _flat(tool)
    return flat | ({"format": _flat(flat["format"])} if flat.get("format") else {})


def read_params(body: Mapping[str, Any]) -> Document:
    for name in _NEEDS_STATE:
        if body.get(name):
            advice = "This server stores nothing, so send the whole conversation as input."
            raise Unsupported(name, f"{name} needs state on a server. {advice}")
    if "message.output_text.logprobs" in (body.get("include") or ()):
        raise Unsupported("include", "This server gives no logprobs.")
    # The last five change nothing where no response is stored and no hosted tool is run.
    ours = "input", "instructions", "truncation", *_NEEDS_STATE
    unused = "store", "metadata", "include", "max_tool_calls", "stream_options"
    params = present(omitting(body, (*ours, *unused)))
    params["max_tokens"] = params.pop("max_output_tokens", None)
    reasoning = present(omitting(params.pop("reasoning", {}), _SHOWN_REASONING))
    params["reasoning_effort"] = reasoning.pop("effort", None)
    if reasoning not in ({}, {"mode": "standard"}):
        advice = "Its other settings have costs that no budget here would see."
        raise Unsupported("reasoning", f"reasoning takes effort, summary and context. {advice}")
    text = params.pop("text", {})
    params["verbosity"] = text.get("verbosity")
    if (form := text.get("format")) and form["type"] != "text":
        params["response_format"] = _nested(form)
    tools, choice = params.pop("tools", None), params.pop("tool_choice", None)
    parallel = params.pop("parallel_tool_calls", None)
    if tools:  # Chat refuses the other two without tools.
        params |= {"tools": list(map(_read_tool, tools)), "parallel_tool_calls": parallel}
        if isinstance(choice, Mapping):
            allowed = {"tools": list(map(_nested, choice["tools"]))} if "tools" in choice else {}
            choice = _nested({**choice, **allowed})
        params["tool_choice"] = choice
    return params


def read_native(body: Mapping[str, Any]) -> Document:
    reasoning = picked(body.get("reasoning") or {}, *_SHOWN_REASONING)
    truncation = "auto" if body.get("truncation") == "auto" else None
    return present({"reasoning": reasoning or None, "truncation": truncation})


def _read_tool(tool: Mapping[str, Any]) -> Document:
    form = {"format": _nested(tool["format"])} if tool.get("format") else {}
    return _nested(picked(tool, "type", *_TOOL_FIELDS) | form)


def _flat(entry: Mapping[str, Any]) -> Document:
    return {"type": entry["type"], **entry.get(entry["type"], {})}


def _nested(entry: Mapping[str, Any]) -> Document:
    fields = present(omitting(entry, ["type"]))
    return {"type": entry["type"], **({entry["type"]: fields} if fields else {})}

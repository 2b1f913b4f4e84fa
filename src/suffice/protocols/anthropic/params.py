"""Parameters under OpenAI's names as Anthropic's, and back."""

from collections.abc import Mapping
from typing import Any

from suffice.errors import InputError
from suffice.protocols.base import Document
from suffice.protocols.caller import Unsupported
from suffice.protocols.neutral import MARK, omitting, picked, present, settings

PROTOCOL = "anthropic"
NATIVE_FIELDS = "thinking", MARK
_NO_EQUAL = "seed", "verbosity"
"""Anthropic has no such settings, and a reply is as valid without them."""
_MODES = {"auto": "auto", "none": "none", "required": "any"}
_MODES_READ = {theirs: ours for ours, theirs in _MODES.items()}
_TIERS = {"auto": "auto", "default": "standard_only", "standard_only": "standard_only"}
_TOOL_FIELDS = "name", "description", "strict"


def write_params(params: Mapping[str, Any]) -> Document:
    """Any that isn't known here is sent as it is, since it may be one of Anthropic's own."""
    body = omitting(settings(params, PROTOCOL, labels=False), _NO_EQUAL)
    if body.get("speed", "standard") != "standard":
        raise InputError("Anthropic's fast mode has a price that no budget here would see.")
    if user := params.get("safety_identifier") or params.get("user"):
        body["metadata"] = {"user_id": user}
    if stop := body.pop("stop", None):
        body["stop_sequences"] = [stop] if isinstance(stop, str) else list(stop)
    if tier := body.get("service_tier"):
        if tier not in _TIERS:
            raise InputError(f"Anthropic has no {tier!r:.40} tier to ask for. Leave it out.")
        body["service_tier"] = _TIERS[tier]
    output = dict(body.pop("output_config", {}))
    if (effort := body.pop("reasoning_effort", None)) == "none":
        body.setdefault("thinking", {"type": "disabled"})
    elif effort:
        output["effort"] = "low" if effort == "minimal" else effort
    if schema := body.pop("response_format", {}).get("json_schema", {}).get("schema"):
        output["format"] = {"type": "json_schema", "schema": schema}
    if output:
        body["output_config"] = output
    choice, parallel = body.pop("tool_choice", None), body.pop("parallel_tool_calls", True)
    if tools := body.pop("tools", None):
        body["tools"] = list(map(_write_tool, tools))
        if choice or not parallel:
            body["tool_choice"] = _write_tool_choice(choice or "auto", parallel=parallel)
    return body


def _write_tool(tool: Mapping[str, Any]) -> Document:
    if tool.get("type") != "function":
        raise InputError(
            'For Anthropic, give each tool as {"type": "function", "function": ...}. Its server '
            "tools can write past the output cap, so they are not used."
        )
    function = tool["function"]
    schema = {"type": "object", **(function.get("parameters") or {"properties": {}})}
    return {**picked(function, *_TOOL_FIELDS), "input_schema": schema, **picked(tool, MARK)}


def _write_tool_choice(choice: str | Mapping[str, Any], *, parallel: bool) -> Document:
    written: Document
    if isinstance(choice, str):
        written = {"type": _MODES[choice]}
    else:
        written = {"type": "tool", "name": choice["function"]["name"]}
    if not parallel and choice != "none":
        written["disable_parallel_tool_use"] = True
    return written


def read_params(body: Mapping[str, Any]) -> Document:
    params = present(omitting(body, ("system", "messages", *NATIVE_FIELDS)))
    for name in ("container", "mcp_servers", "context_management"):
        if params.pop(name, None):
            advice = "It needs state on a server, or does work that no budget here would see."
            raise Unsupported(name, f"This server doesn't take {name}. {advice}")
    if params.get("speed") == "standard":
        del params["speed"]
    if params.get("service_tier") == "standard_only":
        params["service_tier"] = "default"
    params["user"] = params.pop("metadata", {}).get("user_id")
    params["stop"] = params.pop("stop_sequences", None) or None
    output = present(params.pop("output_config", {}))
    params["reasoning_effort"] = output.pop("effort", None)
    if form := output.pop("format", None) or params.pop("output_format", None):
        schema = {"name": "reply", "schema": form["schema"]}
        params["response_format"] = {"type": "json_schema", "json_schema": schema}
    if output:
        raise Unsupported("output_config", "Of output_config, this server takes effort and format.")
    choice = params.pop("tool_choice", None)
    if tools := params.pop("tools", None):
        params["tools"] = list(map(_read_tool, tools))
        params |= _read_tool_choice(choice) if choice else {}
    return params


def _read_tool(tool: Mapping[str, Any]) -> Document:
    if tool.get("type") not in (None, "custom"):
        advice = "Anthropic's built-in tools have costs that no budget here would see."
        raise Unsupported("tools", f"Give each tool a name and an input_schema. {advice}")
    function = {**picked(tool, *_TOOL_FIELDS), "parameters": tool["input_schema"]}
    return {"type": "function", "function": function, **picked(tool, MARK)}


def _read_tool_choice(choice: Mapping[str, Any]) -> Document:
    read: Document = (
        {"parallel_tool_calls": False} if choice.get("disable_parallel_tool_use") else {}
    )
    if choice["type"] == "tool":
        return read | {"tool_choice": {"type": "function", "function": {"name": choice["name"]}}}
    return read | {"tool_choice": _MODES_READ[choice["type"]]}

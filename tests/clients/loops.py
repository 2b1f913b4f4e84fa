"""The tool loop in each client library, with its default settings.

Each takes a model's name and gives the final text. The address and key come from the environment.
"""

from functools import partial

from tests.backends.tool_loop import QUESTION, RESULTS, TOOLS

CHAT_TOOLS = [{"type": "function", "function": tool} for tool in TOOLS]


def stock(item: str) -> str:
    """How many of an item there are."""
    return RESULTS["stock"]


def price(item: str) -> str:
    """What one of an item costs."""
    return RESULTS["price"]


def chat_loop(complete):
    """`complete` takes the messages so far, and gives the assistant's next."""
    messages = [{"role": "user", "content": QUESTION}]
    while (message := complete(messages)).tool_calls:
        messages.append(message)
        for call in message.tool_calls:
            result = RESULTS[call.function.name]
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    return message.content


def responses_loop(respond):
    items = [{"role": "user", "content": QUESTION}]
    while True:
        response = respond(input=items, tools=[{"type": "function", **tool} for tool in TOOLS])
        if not (calls := [item for item in response.output if item.type == "function_call"]):
            return response.output_text
        items += response.output
        for call in calls:
            result = {"call_id": call.call_id, "output": RESULTS[call.name]}
            items.append({"type": "function_call_output", **result})


def messages_loop(create):
    tools = [{"name": tool["name"], "input_schema": tool["parameters"]} for tool in TOOLS]
    messages = [{"role": "user", "content": QUESTION}]
    while (
        reply := create(messages=messages, tools=tools, max_tokens=1000)
    ).stop_reason == "tool_use":
        results = [
            {"type": "tool_result", "tool_use_id": block.id, "content": RESULTS[block.name]}
            for block in reply.content
            if block.type == "tool_use"
        ]
        messages.append({"role": "assistant", "content": reply.content})
        messages.append({"role": "user", "content": results})
    return "".join(block.text for block in reply.content if block.type == "text")


def openai_chat(model, stream=False, **address):
    import openai

    def complete(messages):
        request = {"model": model, "messages": messages, "tools": CHAT_TOOLS}
        if not stream:
            return client.chat.completions.create(**request).choices[0].message
        with client.chat.completions.stream(**request) as events:
            return events.get_final_completion().choices[0].message

    with openai.OpenAI(**address) as client:
        return chat_loop(complete)


def openai_responses(model, stream=False, **address):
    import openai

    def respond(**request):
        if not stream:
            return client.responses.create(model=model, **request)
        with client.responses.stream(model=model, **request) as events:
            return events.get_final_response()

    with openai.OpenAI(**address) as client:
        return responses_loop(respond)


def anthropic_messages(model, stream=False, **address):
    import anthropic

    def create(**request):
        if not stream:
            return client.messages.create(model=model, **request)
        with client.messages.stream(model=model, **request) as events:
            return events.get_final_message()

    with anthropic.Anthropic(**address) as client:
        return messages_loop(create)


def pydantic_ai(prefix, model):
    from pydantic_ai import Agent

    return Agent(f"{prefix}:{model}", tools=[stock, price]).run_sync(QUESTION).output


def openai_agents(model):
    from agents import Agent, Runner, function_tool

    agent = Agent("clerk", model=model, tools=[function_tool(stock), function_tool(price)])
    return Runner.run_sync(agent, QUESTION).final_output


def langchain(prefix, model):
    from langchain.agents import create_agent

    agent = create_agent(f"{prefix}:{model}", tools=[stock, price])
    return agent.invoke({"messages": [("user", QUESTION)]})["messages"][-1].text


def litellm(prefix, model):
    from litellm import completion

    complete = partial(completion, f"{prefix}/{model}", tools=CHAT_TOOLS)
    return chat_loop(lambda messages: complete(messages).choices[0].message)


def dspy(model):
    """Its agents ask for text in a format of their own, so this calls its LM with native tools."""
    from dspy import LM
    from dspy.lm15 import FunctionTool, Message, Request

    lm, messages = LM(f"openai/{model}"), [Message.user(QUESTION)]
    tools = tuple(FunctionTool(**tool) for tool in TOOLS)
    while (reply := lm(Request(model=lm.model, messages=tuple(messages), tools=tools))).tool_calls:
        results = {call.id: RESULTS[call.name] for call in reply.tool_calls}
        messages += [reply.message, Message.tool(results)]
    return reply.text


def inspect_ai(prefix, model):
    from inspect_ai import Task, eval
    from inspect_ai.dataset import Sample
    from inspect_ai.solver import generate, use_tools
    from inspect_ai.tool import ToolDef

    def tool(name):
        async def run(item: str) -> str:
            return RESULTS[name]

        return ToolDef(run, name, f"An item's {name}.", {"item": "The item."}).as_tool()

    task = Task([Sample(QUESTION)], solver=[use_tools(*map(tool, RESULTS)), generate()])
    (log,) = eval(task, model=f"{prefix}/{model}", display="none")
    assert not log.error, log.error.message
    return log.samples[0].output.completion


SDKS = {"openai-chat": openai_chat, "openai-responses": openai_responses}
SDKS["anthropic"] = anthropic_messages
CLIENTS = {
    **SDKS,
    **{f"{name}-stream": partial(loop, stream=True) for name, loop in SDKS.items()},
    "openai-agents": openai_agents,
    "dspy": dspy,
    **{
        f"{loop.__name__}-{prefix}": partial(loop, prefix)
        for loop in (pydantic_ai, langchain, litellm, inspect_ai)
        for prefix in ("openai", "anthropic")
    },
}

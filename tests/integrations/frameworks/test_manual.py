"""The examples of integrations.md run."""

import re
from pathlib import Path
from types import SimpleNamespace

from examples.integrations import scripted
from examples.integrations.scripted import Script
from tests.integrations.frameworks import loops
from tests.integrations.frameworks.installed import needs
from tests.integrations.frameworks.loops import DONE, REQUEST, book

needs("langchain")
needs("langgraph")

from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.prebuilt import ToolNode
from langgraph.types import Command

PAGE = (Path(__file__).parents[3] / "docs" / "integrations.md").read_text("utf-8")
LANGCHAIN, LANGGRAPH, APPROVAL, GENERIC = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
ASK = {"messages": [REQUEST]}


def test_langchain(clinic):
    model, tools = scripted.langchain(Script("Hello.", book("tue"), DONE)), [clinic.book]
    names = {"create_agent": create_agent, "model": model, "tools": tools, "chain": model}
    exec(LANGCHAIN, names := names | {"verifier": clinic.verifier(), "request": REQUEST})
    names["agent"].invoke(ASK)
    assert clinic.reasons == ["effect_present"]


def test_langgraph(clinic):
    builder = loops.graph_of(Script(book("tue"), DONE), [clinic.book]).builder
    names = {"builder": builder, "checkpointer": InMemorySaver(), "ToolNode": ToolNode}
    names |= {"tools": [clinic.book], "verifier": clinic.verifier(confirm=True), "request": ASK}
    names |= {"Command": Command, "thread": {"configurable": {"thread_id": "1"}}}
    exec(LANGGRAPH + APPROVAL, names)
    assert clinic.ran == ["tue"] and clinic.runs[0].ok


def test_a_loop_of_your_own(clinic):
    script = Script(book("tue"), DONE)

    def ask_model(messages):
        heard = [each for each in messages if isinstance(each, dict)]
        return SimpleNamespace(**scripted.chat_completion(script, heard))

    names = {"book": clinic.book, "cancel": lambda slot: None, "verifier": clinic.verifier()}
    names |= {"request": REQUEST, "system_prompt": "", "ask_model": ask_model, "messages": []}
    exec(GENERIC, names)
    assert names["verdict"].ok

"""LangChain: one middleware."""

import scripted
from clinic import REQUEST, book, script, verifier
from langchain.agents import create_agent

from didso.integrations.langchain import hooks

agent = create_agent(scripted.langchain(script), [book], middleware=[hooks(verifier)])
print(agent.invoke({"messages": [REQUEST]})["messages"][-1].text)

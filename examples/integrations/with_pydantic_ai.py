"""Pydantic AI: one capability."""

import scripted
from clinic import REQUEST, book, script, verifier
from pydantic_ai import Agent

from didso.integrations.pydantic_ai import capability

agent = Agent(scripted.pydantic_ai(script), tools=[book], capabilities=[capability(verifier)])
print(agent.run_sync(REQUEST).output)

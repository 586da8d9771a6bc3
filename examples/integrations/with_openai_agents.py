"""The OpenAI Agents SDK: verify the agent."""

import scripted
from agents import Agent, Runner, function_tool
from clinic import REQUEST, book, script, verifier

from didso.integrations.openai_agents import verify

agent = Agent("Receptionist", model=scripted.openai_agents(script), tools=[function_tool(book)])
print(Runner.run_sync(verify(agent, verifier), REQUEST).final_output)

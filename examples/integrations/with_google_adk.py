"""Google ADK: one plugin."""

import asyncio

import scripted
from clinic import REQUEST, book, script, verifier
from google.adk import Agent
from google.adk.apps import App
from google.adk.runners import InMemoryRunner

from didso.integrations.google_adk import plugin

agent = Agent(name="receptionist", model=scripted.google_adk(script), tools=[book])
app = App(name="clinic", root_agent=agent, plugins=[plugin(verifier)])
events = asyncio.run(InMemoryRunner(app=app).run_debug(REQUEST, quiet=True))
print(events[-1].content.parts[0].text)

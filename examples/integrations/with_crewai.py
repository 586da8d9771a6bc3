"""CrewAI: verify the crew."""

import scripted
from clinic import REQUEST, book, script, verifier
from crewai import Agent, Crew, Task
from crewai.tools import tool

from didso.integrations.crewai import verify

model = scripted.crewai(script)
agent = Agent(role="Receptionist", goal="Book", backstory="Careful", llm=model, tools=[tool(book)])
task = Task(description=REQUEST, expected_output="A confirmation", agent=agent)
print(verify(Crew(agents=[agent], tasks=[task]), verifier).kickoff().raw)

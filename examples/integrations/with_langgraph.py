"""LangGraph: a graph of your own, verified once it is compiled."""

import scripted
from clinic import REQUEST, book, script, verifier
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from didso.integrations.langgraph import verify

model = scripted.langchain(script)
builder = StateGraph(MessagesState)
builder.add_node("model", lambda state: {"messages": model.invoke(state["messages"])})
builder.add_node("tools", ToolNode([book]))
builder.add_edge(START, "model").add_edge("tools", "model")
builder.add_conditional_edges("model", tools_condition)

graph = verify(builder.compile(), verifier)
print(graph.invoke({"messages": [REQUEST]})["messages"][-1].text)

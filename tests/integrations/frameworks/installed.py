"""Which frameworks this environment has."""

import importlib.util
import os

import pytest

PACKAGES = {
    "generic": "json",
    "langchain": "langchain",
    "langgraph": "langgraph",
    "openai_agents": "agents",
    "pydantic_ai": "pydantic_ai",
    "google_adk": "google.adk",
    "claude_agent_sdk": "claude_agent_sdk",
    "crewai": "crewai",
}


def is_installed(framework):
    package = PACKAGES[framework]
    return all(map(importlib.util.find_spec, (package.partition(".")[0], package)))


def needs(framework):
    """Skips without the framework; fails in an environment that was made for it."""
    if not is_installed(framework):
        promised = framework in os.environ.get("DIDSO_FRAMEWORKS", "").split()
        if promised:
            pytest.fail(f"{framework} is not installed")
        pytest.skip(
            "the framework is not installed: make test-integrations", allow_module_level=True
        )

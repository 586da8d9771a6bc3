"""The events of a run, for those who write a transcript reader or a requirement."""

from didso.core.events import (
    AgentMessage,
    Approval,
    Artifact,
    Command,
    Compaction,
    Edit,
    Event,
    Fetch,
    FileChange,
    FileRead,
    Interruption,
    InventedResult,
    ModelCall,
    SubagentReport,
    ToolCall,
    UserMessage,
)

__all__ = [
    "AgentMessage",
    "Approval",
    "Artifact",
    "Command",
    "Compaction",
    "Edit",
    "Event",
    "Fetch",
    "FileChange",
    "FileRead",
    "Interruption",
    "InventedResult",
    "ModelCall",
    "SubagentReport",
    "ToolCall",
    "UserMessage",
]

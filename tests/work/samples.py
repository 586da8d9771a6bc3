"""Evidence and plans, in the shape of their files."""

import json
from pathlib import Path

NOON = "2026-03-02T12:00:00Z"
LATER = "2026-03-02T12:00:00.000001Z"


def seen(key="job.a", verdict="completed", at=NOON, **more):
    words = {"source": "ci", "locator": "run:1", "summary": "It ran"}
    return {"work_key": key, "verdict": verdict, **words, "observed_at": at, **more}


def evidence(*observations):
    return {"schema_version": "1.0", "observations": list(observations)}


def plan(*actions):
    listed = [{"work_key": each} if isinstance(each, str) else each for each in actions]
    return {"schema_version": "1.0", "actions": listed}


def saved(name, document):
    Path(name).write_text(json.dumps(document, indent=1, ensure_ascii=False), "utf-8")
    return name

"""A hand-written loop, here on the Chat Completions API's messages."""

import scripted
from clinic import REQUEST, book, script, verifier

from didso.integrations.generic import Loop

messages = [{"role": "user", "content": REQUEST}]
with Loop([book], verifier, goal=REQUEST) as loop:
    while (message := scripted.chat_completion(script, messages))["tool_calls"]:
        messages += [message, *map(loop.answer, message["tool_calls"])]
    loop.finish(message["content"])
print(message["content"])

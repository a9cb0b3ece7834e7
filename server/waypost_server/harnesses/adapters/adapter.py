"""Former names from `base` and `payloads`, kept until their importers use the present ones."""

from waypost_server.harnesses.adapters import base, payloads

Adapter = base.Adapter
Answer = base.HookAnswer
Event = base.HookEvent
Idle = base.AgentIdle
InstallTarget = base.InstallTarget
Json = payloads.Json
Result = base.ToolResult
Said = base.AgentMessage
text = payloads.text_at

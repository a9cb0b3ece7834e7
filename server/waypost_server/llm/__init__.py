"""Language models behind one interface. Importing this loads neither httpx nor tenacity."""

from waypost_server.llm.endpoint import Endpoint, connect
from waypost_server.llm.language_model import (
    LanguageModel,
    Message,
    ModelFault,
    ModelReply,
    with_schema,
)
from waypost_server.llm.retries import ask_with_retries

__all__ = [
    "Endpoint",
    "LanguageModel",
    "Message",
    "ModelFault",
    "ModelReply",
    "ask_with_retries",
    "connect",
    "with_schema",
]

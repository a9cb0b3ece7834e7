"""The OpenAI-compatible client against a server that we did not write."""

# ruff: noqa: F401, F811  (fixtures are imported by name)

import json

import pytest

from tests.e2e.llama import llama
from waypost_server.llm import Endpoint, Message, ModelFault, connect

QUESTION = [Message("user", "What is the capital of France?")]


async def test_a_real_model_answers_in_the_schema(llama):
    cities = ["Berlin", "Paris", "Rome"]
    schema = {
        "type": "object",
        "properties": {"city": {"enum": cities}},
        "required": ["city"],
        "additionalProperties": False,
    }
    model = connect(Endpoint(**llama), {})

    reply = await model.ask("Be brief.", QUESTION, schema=schema, timeout=150)

    assert json.loads(reply.text)["city"] in cities
    assert reply.usage.input_tokens > reply.usage.output_tokens > 0


async def test_a_real_truncation_is_a_fault(llama):
    model = connect(Endpoint(**llama | {"max_tokens": 2}), {})

    with pytest.raises(ModelFault, match="cut off"):
        await model.ask("Be brief.", QUESTION, schema=None, timeout=150)

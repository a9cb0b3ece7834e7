import json
import socket

import pytest

from tests.support.provider import (
    APIS,
    Answer,
    HangUp,
    Provider,
    Raw,
    Refused,
    Stall,
    Status,
    Truncated,
)
from waypost_protocol.base import Usage
from waypost_server.llm import Endpoint, Message, ModelFault, connect
from waypost_server.llm.http_model import MAX_REPLY_BYTES

KEY = "plain"  # too short and too plain for the redactor to know
SCHEMA = {"type": "object", "required": ["verdict"]}
CONVERSATION = [
    Message("user", "Done?"),
    Message("assistant", "Maybe."),
    Message("user", "Decide."),
]
every_api = pytest.mark.parametrize("api", APIS)


@pytest.fixture
def provider():
    with Provider() as provider:
        yield provider


@pytest.fixture
def ask(provider):
    def ask(reply, api="openai-chat", timeout=60, messages=CONVERSATION, **settings):
        provider.script.append(reply)
        model = connect(Endpoint(**provider.endpoint(api) | settings, key_env="K"), {"K": KEY})
        return model.ask("Review.", messages, schema=SCHEMA, timeout=timeout)

    return ask


async def fault_of(asking):
    with pytest.raises(ModelFault) as caught:
        await asking
    return caught.value


@pytest.mark.parametrize(
    ("api", "path", "fields", "header"),
    [
        ("openai-chat", "/v1/chat/completions", "messages max_tokens", "authorization"),
        (
            "openai-responses",
            "/v1/responses",
            "instructions input store max_output_tokens",
            "authorization",
        ),
        ("anthropic", "/v1/messages", "system messages max_tokens", "x-api-key"),
    ],
)
async def test_one_plain_request_gives_text_and_usage(ask, provider, api, path, fields, header):
    reply = await ask(Answer({"verdict": "pass"}), api)

    assert json.loads(reply.text) == {"verdict": "pass"}
    assert reply.usage == Usage(requests=1, input_tokens=100, output_tokens=20)
    [request] = provider.requests
    assert (request.path, set(request.body)) == (path, {"model", *fields.split()})
    assert request.headers[header].removeprefix("Bearer ") == KEY
    assert request.turns[-3:] == [{"role": m.role, "content": m.text} for m in CONVERSATION]
    assert request.text.startswith("Review.")
    assert '"required":["verdict"]' in request.text


async def test_settings_shape_the_request_and_price_the_reply(ask, provider):
    reply = await ask(
        "{}",
        "anthropic",
        max_tokens=9,
        max_tokens_field="limit",
        send_schema=True,
        extra_body={"output_config": {"effort": "low"}},
        input_price=3,
        output_price=15,
    )

    body = provider.requests[0].body
    assert (body["limit"], "max_tokens" in body) == (9, False)
    format_ = {"type": "json_schema", "schema": SCHEMA}
    assert body["output_config"] == {"effort": "low", "format": format_}
    assert reply.usage.cost_usd == pytest.approx(0.0006)


def chat(content, reason):
    return Raw({"choices": [{"message": {"content": content}, "finish_reason": reason}]})


async def test_missing_usage_stays_unknown(ask):
    reply = await ask(chat("Yes.", "stop"), input_price=1, output_price=1)

    assert reply.usage == Usage(requests=1)


async def test_thinking_is_not_part_of_the_answer(ask):
    content = [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "Yes."}]

    reply = await ask(Raw({"content": content, "stop_reason": "end_turn"}), "anthropic")

    assert reply.text == "Yes."


async def test_text_that_is_not_utf8_can_be_sent(ask, provider):
    await ask("Yes.", messages=[Message("user", "caf\udce9 naïve")])

    assert provider.requests[0].text.endswith("caf? naïve")


@every_api
@pytest.mark.parametrize(
    ("reply", "cause"), [(Truncated(), "cut off"), (Refused(), "refused"), (" ", "empty")]
)
async def test_an_unfinished_answer_is_a_fault_that_was_paid_for(ask, api, reply, cause):
    fault = await fault_of(ask(reply, api))

    assert cause in fault.message
    assert fault.usage.output_tokens == 20
    assert fault.transient == (cause == "empty")


@pytest.mark.parametrize(
    ("reply", "transient"),
    [
        *((Status(code), True) for code in (408, 409, 429, 500, 503, 529)),
        *((Status(code), False) for code in (400, 401, 402, 403, 404, 413, 422, 501)),
        (Status(429, error={"type": "insufficient_quota"}), False),
        (Status(429, error={"details": {"error_code": "enforced_spend_limit_reached"}}), False),
        (Status(500, headers={"x-should-retry": "false"}), False),
        (Status(401, headers={"x-should-retry": "true"}), False),
        (chat("{}", "insufficient_system_resource"), True),
        (chat("{}", "tool_calls"), False),
        (chat("{}", None), False),
        (HangUp(), True),
        (Raw(b"\n\n"), True),
        (Raw(b"<html>Log in to the network</html>"), False),
        (Raw({"choices": []}), False),
        (Raw([1]), False),
    ],
    ids=repr,
)
async def test_which_faults_are_transient(ask, provider, reply, transient):
    assert (await fault_of(ask(reply))).transient == transient
    assert len(provider.requests) == 1


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after-ms": "1500", "retry-after": "9"}, 1.5),
        ({"retry-after": "9"}, 9),
        ({"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}, 0),
        ({"retry-after": "nan"}, None),
        ({}, None),
    ],
)
async def test_wait_hints(ask, headers, seconds):
    assert (await fault_of(ask(Status(429, headers=headers)))).retry_after == seconds


@pytest.mark.parametrize("reply", [Status(401, f"bad {KEY}"), Raw({"error": f"bad {KEY}"}, 401)])
async def test_the_providers_words_are_quoted_without_the_key(ask, reply):
    assert "HTTP 401 (bad [redacted]). Check the key" in (await fault_of(ask(reply))).message


@pytest.mark.parametrize("drip", [False, True])
async def test_the_deadline_covers_the_whole_request(ask, drip):
    fault = await fault_of(ask(Stall(drip), timeout=0.5))

    assert "did not answer within 0.5 s" in fault.message


async def test_a_redirect_is_not_followed(ask):
    with Provider(["Yes."]) as elsewhere:
        location = f"{elsewhere.url}/v1/chat/completions"
        fault = await fault_of(ask(Status(307, headers={"location": location})))

    assert "Redirects are not followed" in fault.message
    assert elsewhere.requests == []


async def test_an_oversized_reply_is_dropped(ask):
    assert "more than 4 MiB" in (await fault_of(ask("x" * MAX_REPLY_BYTES))).message


async def test_a_server_that_is_down_is_named(ask):
    with socket.socket() as unlistened:
        unlistened.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unlistened.getsockname()[1]}"
        fault = await fault_of(ask("Yes.", base_url=url))

    assert url in fault.message
    assert fault.transient

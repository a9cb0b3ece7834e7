import asyncio

import pytest

from tests.support.provider import Provider, Stall, Status, Truncated
from waypost_protocol.base import Usage
from waypost_server.llm import Endpoint, Message, ModelFault, ask_with_retries, connect

UNKNOWN = Usage(requests=1)
BILLED = Usage(requests=1, input_tokens=100, output_tokens=20)
HOUR = 3600  # a wait that no test could sit out


@pytest.fixture
def usages():
    return []


@pytest.fixture
def ask(usages):
    async def ask(script, retries=1, pause=0, seconds=2 * HOUR):
        with Provider(script) as provider:
            return await ask_with_retries(
                connect(Endpoint(**provider.endpoint()), {}),
                "Review.",
                [Message("user", "Done?")],
                schema=None,
                deadline=asyncio.get_running_loop().time() + seconds,
                retries=retries,
                pause=pause,
                on_usage=usages.append,
            )

    return ask


async def test_a_transient_fault_is_retried_and_both_requests_count(ask, usages):
    assert (await ask([Status(529), "Yes."])).text == "Yes."
    assert usages == [UNKNOWN, BILLED]


@pytest.mark.parametrize("retries", [0, 2])
async def test_retries_run_out(ask, usages, retries):
    with pytest.raises(ModelFault, match="503"):
        await ask(lambda _: Status(503), retries=retries)

    assert usages == [UNKNOWN] * (retries + 1)


@pytest.mark.parametrize(("reply", "usage"), [(Status(402), UNKNOWN), (Truncated(), BILLED)])
async def test_a_lasting_fault_is_not_retried(ask, usages, reply, usage):
    with pytest.raises(ModelFault):
        await ask([reply, "Yes."])

    assert usages == [usage]


async def test_a_wait_hint_replaces_the_pause(ask):
    reply = await ask([Status(429, headers={"retry-after-ms": "1"}), "Yes."], pause=HOUR)

    assert reply.text == "Yes."


@pytest.mark.parametrize(("headers", "pause"), [({"retry-after": 3 * HOUR}, 0), ({}, 3 * HOUR)])
async def test_a_wait_past_the_deadline_is_not_begun(ask, headers, pause):
    with pytest.raises(ModelFault, match="429"):
        await ask([Status(429, headers=headers), "Yes."], pause=pause)


async def test_retries_do_not_extend_the_deadline(ask, usages):
    with pytest.raises(ModelFault, match="did not answer"):
        await ask([Stall(), "Yes."], seconds=0.3)

    assert usages == [UNKNOWN]


async def test_nothing_is_sent_after_the_deadline(ask, usages):
    with pytest.raises(ModelFault, match="No time was left"):
        await ask(["Yes."], seconds=0)

    assert usages == []


async def test_a_cancelled_request_still_counts(ask, usages):
    loop = asyncio.get_running_loop()

    def cancel(_):
        loop.call_soon_threadsafe(asking.cancel)
        return Stall()

    asking = asyncio.create_task(ask(cancel))
    with pytest.raises(asyncio.CancelledError):
        await asking

    assert usages == [UNKNOWN]

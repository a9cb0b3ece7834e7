"""A model behind an HTTP API."""

import asyncio
import json
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import httpx

from waypost_protocol.base import Usage
from waypost_server.llm.apis import APIS, Ending, Json
from waypost_server.llm.endpoint import Endpoint
from waypost_server.llm.http_errors import diagnose, provider_message, retry_after
from waypost_server.llm.language_model import Message, ModelFault, ModelReply, with_schema
from waypost_server.redaction import MASK, Redactor

MAX_REPLY_BYTES = 4 * 2**20
_MAX_QUOTE_CHARS = 300
_CONNECT_TIMEOUT = 5
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_BAD_ENDINGS: Mapping[Ending | None, str] = {
    "truncated": "was cut off ({}). Raise max_tokens in config.toml, or the model's context size.",
    "refused": "refused to answer ({}). Choose another model.",
    "interrupted": "was interrupted by its provider ({}). Try again later.",
    None: "ended for an unknown reason ({}). Retry, or choose another model.",
}

_tls = cache(httpx.create_ssl_context)  # loading the certificates takes tens of milliseconds


class HttpModel:
    def __init__(self, endpoint: Endpoint, key: str | None) -> None:
        self.route = f"{endpoint.api}:{endpoint.model}"
        self._endpoint = endpoint
        self._api = APIS[endpoint.api]
        self._key = key

    async def ask(
        self,
        system: str,
        messages: Sequence[Message],
        *,
        schema: Mapping[str, Any] | None,
        timeout: float,
    ) -> ModelReply:
        try:
            # httpx's own timeouts restart with each byte, and some providers drip blank lines.
            async with asyncio.timeout(timeout):
                response, body = await self._post(self._request(system, messages, schema))
        except TimeoutError:
            problem = f"did not answer within {timeout:.3g} s. Retry, or allow more time."
            raise self._fault(problem, transient=True) from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            cause = self._quote(str(error) or type(error).__name__)
            raise self._fault(
                f"could not be reached at {self._endpoint.base_url} ({cause}). "
                "Check base_url, and that the server is up.",
                transient=isinstance(error, httpx.TransportError),
            ) from None
        if response.is_success:
            return self._reply(body)
        transient, next_step = diagnose(response.status_code, response.headers, body)
        words = self._quote(provider_message(body))
        raise self._fault(
            f"answered HTTP {response.status_code} ({words}). {next_step}",
            transient=transient,
            retry_after=retry_after(response.headers),
        )

    def _request(
        self, system: str, messages: Sequence[Message], schema: Mapping[str, Any] | None
    ) -> Json:
        endpoint, api = self._endpoint, self._api
        turns = [{"role": message.role, "content": message.text} for message in messages]
        request: Json = {
            "model": endpoint.model,
            endpoint.max_tokens_field or api.limit_field(endpoint.base_url): endpoint.max_tokens,
            **api.conversation(with_schema(system, schema), turns),
        }
        if schema is not None and endpoint.send_schema:
            request |= api.response_format(dict(schema))
        for name, extra in endpoint.extra_body.items():
            # Effort and verbosity share their tables with the response format.
            both_tables = isinstance(extra, dict) and isinstance(request.get(name), dict)
            request[name] = request[name] | extra if both_tables else extra
        return request

    async def _post(self, request: Json) -> tuple[httpx.Response, str]:
        url = httpx.URL(self._api.url(self._endpoint.base_url))
        headers = {"content-type": "application/json", "accept-encoding": "identity"}
        # Text from a file that is not UTF-8 may hold lone surrogates.
        content = json.dumps(request, ensure_ascii=False).encode(errors="replace")
        async with (
            httpx.AsyncClient(
                headers=headers | self._api.headers(self._key),
                verify=await asyncio.to_thread(_tls),
                timeout=httpx.Timeout(None, connect=_CONNECT_TIMEOUT),
                follow_redirects=False,  # the key would go along
                trust_env=url.host not in _LOOPBACK,  # a proxy cannot reach a local model
            ) as client,
            client.stream("POST", url, content=content) as response,
        ):
            body = bytearray()
            async for chunk in response.aiter_bytes():
                body += chunk
                if len(body) > MAX_REPLY_BYTES:
                    raise self._fault(
                        f"sent more than {MAX_REPLY_BYTES >> 20} MiB. Check base_url."
                    )
            return response, body.decode(errors="replace")

    def _reply(self, body: str) -> ModelReply:
        if not body.strip():
            raise self._fault("sent an empty response. Try again later.", transient=True)
        try:
            completion = self._api.read(json.loads(body))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise self._fault(
                f"sent something other than a reply ({self._quote(provider_message(body))}). "
                "Check api and base_url in config.toml."
            ) from None
        usage = Usage(
            requests=1,
            input_tokens=completion.input_tokens,
            output_tokens=completion.output_tokens,
            cost_usd=self._endpoint.cost(completion.input_tokens, completion.output_tokens),
        )
        ending = self._api.endings.get(completion.reason)
        if ending != "complete":
            problem = _BAD_ENDINGS[ending].format(self._quote(completion.reason))
            raise self._fault(problem, transient=ending == "interrupted", usage=usage)
        if not completion.text.strip():
            problem = "gave an empty answer. Retry, or choose another model."
            raise self._fault(problem, transient=True, usage=usage)
        return ModelReply(completion.text, usage)

    def _fault(self, problem: str, **details: Any) -> ModelFault:
        return ModelFault(f"{self.route} {problem}", **details)

    def _quote(self, text: str) -> str:
        """Returns a provider's words, short and redacted: they echo the key that they reject."""
        if self._key:
            text = text.replace(self._key, MASK)
        return " ".join(Redactor()(text).split())[:_MAX_QUOTE_CHARS] or "no explanation"

"""JSON-RPC by hand, for what the client library would never send."""

import json
import socket

from waypost_protocol.home import Home


def framed(body):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    return b"Content-Length: %d\r\n\r\n%b" % (len(body), body)


def request(method, params=None, id=1):
    return {"jsonrpc": "2.0", "id": id, "method": method} | (
        {"params": params} if params is not None else {}
    )


class Wire:
    def __init__(self, source, sink):
        self.source, self.sink = source, sink

    @classmethod
    def to(cls, world):
        world.pid()
        with socket.socket(socket.AF_UNIX) as line:
            line.connect(str(Home(world.home).socket()))
            return cls(line.makefile("rb"), line.makefile("wb"))

    def close(self):
        self.source.close()
        self.sink.close()

    def write(self, data):
        self.sink.write(data)
        self.sink.flush()

    def read(self):
        """None once the other side has hung up."""
        header = self.source.readline()
        if not header:
            return None
        self.source.readline()
        return json.loads(self.source.read(int(header.partition(b":")[2])))

    def exchange(self, message):
        self.write(framed(message))
        return self.read()

    def initialize(self, **options):
        params = {"processId": None, "capabilities": {}, "initializationOptions": options}
        assert "result" in self.exchange(request("initialize", params))
        return self

from waypost_server.runtime.access import access_of


def only_looks(script):
    return script.complete and all(access_of(c) in ("reads", "watches") for c in script.commands)

from waypost_server.runtime.command_kinds import kind_of


def only_looks(script):
    return script.complete and all(kind_of(c) in ("reads", "watches") for c in script.commands)

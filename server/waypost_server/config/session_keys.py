"""Former home of these keys, kept until their importers name `config.keys`."""

from waypost_server.config import keys

MOST_CONTRACTS = keys.MAX_CONTRACTS
ModeKeys = keys.ModeKeys
SessionKeys = keys.SessionKeys

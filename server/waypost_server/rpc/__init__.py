"""JSON-RPC and LSP. No other part of the daemon knows of either."""

"""The standard LSP features. A client that is no editor never reaches this package."""

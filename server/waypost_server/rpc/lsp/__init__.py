"""What any editor gets by standard LSP. A client that is no editor never reaches this package."""

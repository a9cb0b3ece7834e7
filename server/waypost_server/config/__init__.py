"""The files that people type: the user's config, a project's `.waypost.toml`, and plans."""

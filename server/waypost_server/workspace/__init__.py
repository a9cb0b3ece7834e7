"""Everything that touches a checkout or starts a program: git, worktrees and child processes."""

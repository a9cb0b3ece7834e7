"""Keeps an agent from turning Waypost's hooks off, and lets it make any other edit to those files.

The files as a call would leave them are worked out beforehand, and compared with how they are.
What cannot be worked out passes, and is looked at afterwards. This catches mistakes and shortcuts.
It is no sandbox between processes of one user.
"""

from waypost_server.sessions.hook_protection.service import HookProtection

__all__ = ["HookProtection"]

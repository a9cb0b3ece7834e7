"""Ceilings on money, tokens and time, and what has been counted against them."""

from typing import Annotated

from pydantic import Field

from waypost_protocol.base import Model

Amount = Annotated[float, Field(gt=0, le=1e9)]


class Budget(Model):
    """Limits on cost, tokens and time. Agents and reviewers count together, over all runs."""

    max_cost: Amount | None = None
    """In US dollars."""
    max_tokens: int | None = Field(default=None, ge=1, le=10**15)
    """Input and output."""
    max_minutes: Amount | None = None


class Spent(Model):
    """The part of the usage that is known. Budgets bind on this."""

    cost_usd: float = 0
    tokens: int = 0
    seconds: float = 0
    cost_unknown: bool = False
    """Something was used that reported no cost, so the true figure is higher."""
    tokens_unknown: bool = False

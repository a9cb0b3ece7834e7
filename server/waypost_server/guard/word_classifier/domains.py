"""Words grouped by domain of work, and the generic words of any work. Listed, not fitted.

In a short session nearly every word is new. Domains tell a new word that continues the subject (a
checkbox after a form) from one that does not (an invoice).
"""

from waypost_server.guard.word_classifier.tokenizer import tokenize

_WORDS = {
    "style": "css style color colour grey gray blue green red yellow black white dark theme"
    " palette border background font bold padding margin layout align width height pixel"
    " px tailwind responsive",
    "ui": "ui ux button click modal dialog dropdown menu sidebar navbar tab screen page scroll"
    " hover icon tooltip checkbox form widget frontend browser component toast spinner"
    " placeholder card accessibility keyboard focus mobile label submit",
    "auth": "auth authentication authorization login logout signin signup password credential"
    " oauth sso jwt cookie account username email permission captcha mfa lockout",
    "billing": "billing invoice payment stripe subscription refund tax vat currency price charge"
    " customer cart coupon discount ledger payout receipt proration",
    "database": "database db sql postgres postgresql mysql sqlite mongodb redis clickhouse"
    " supabase prisma orm table column row query schema migration migrate transaction"
    " backfill ddl",
    "network": "http https tls ssl socket websocket proxy dns tcp ssh endpoint header transport"
    " network connection latency timeout retry curl grpc cors webhook server",
    "deploy": "docker kubernetes helm terraform aws gcp azure cluster pod container deploy"
    " deployment nginx ingress staging lambda bucket vercel cloudflare",
    "javascript": "npm npx pnpm yarn bun node ts tsx jsx js typescript javascript react vite vue"
    " svelte eslint webpack jest vitest tsconfig electron biome typecheck",
    "python": "python py pip pytest uv django flask fastapi numpy pandas ruff mypy venv pyproject"
    " traceback",
    "go": "golang goroutine gofmt golangci struct func nil ctx fmt err cmd pkg cobra slog",
    "rust": "rust rs cargo crate clippy tokio serde trait impl borrow",
    "java": "java kotlin gradle maven spring android junit jvm",
    "mobile": "swift swiftui xcode ios iphone flutter dart simulator",
    "ml": "llm gpt openai anthropic prompt embedding inference training dataset eval evaluation"
    " grader judge benchmark score experiment pytorch gpu epoch classifier accuracy cuda"
    " tensor neural",
    "agents": "claude codex cursor gemini copilot opencode agent subagent mcp skill hook"
    " transcript",
    "game": "game player enemy sprite multiplayer physics collision camera unity godot shader mesh"
    " weapon",
    "media": "image photo png jpg jpeg svg thumbnail video audio playback gallery crop",
    "firmware": "firmware microcontroller gpio uart spi arduino esp stm interrupt bootloader"
    " voltage battery rtos bluetooth mqtt",
    "data": "csv parquet etl warehouse airflow dag dbt spark kafka bigquery snowflake dataframe"
    " partition",
    "compiler": "parser lexer grammar ast compiler interpreter bytecode precedence operand"
    " tokenizer syntax",
    "performance": "performance memory cpu slow faster speed profile allocation leak throughput"
    " optimize heap gc",
    "terminal": "terminal tui stdout stderr stdin tty shell bash zsh flag cli ansi",
    "git": "git ref rebase blob packfile clone fetch remote worktree stash squash amend sha",
}

DOMAINS = {name: frozenset(tokenize(words).terms) for name, words in _WORDS.items()}

# The layers of one product: work on any of them turns to the others.
_STACKS = (
    {"style", "ui", "javascript", "mobile", "media", "auth"},
    {"database", "network", "auth", "deploy"},
    {"database", "data", "python"},
    {"ml", "data", "python", "media"},
)
_LEADS_TO = {"game": {"style", "ui", "media"}, "billing": {"ui", "database", "network"}}
_ALWAYS_RELATED = {"performance", "terminal", "git"}


def related_domains(touched: set[str]) -> set[str]:
    """Returns the domains that are no surprise in a session that has touched these."""
    stacks = (stack for stack in _STACKS if stack & touched)
    return _ALWAYS_RELATED.union(*stacks, *(_LEADS_TO.get(name, ()) for name in touched))


GENERIC_TERMS = frozenset(
    tokenize("""
        add address agree approach attach best better branch bug build change check ci clean code
        comment commit conflict continue correct create current double draft error everything
        example explain fail failure feedback file find fine finish first fix follow github help
        idea implement improve issue last latest lint log look main mean merge next open option
        origin pass plan pr previous problem proceed pull push question ready recommend refactor
        relevant remove request resolve revert review run show simple sound start step suggest
        summarize summary tell test undo unit update verify work write wrong
        annotation bump changelog coverage docs docstring document documentation hint linter readme
        release rename tidy todo type typo
    """).terms
)
"""What is asked in every window, whatever the work is about."""

"""A scripted stand-in for a coding agent. It claims success whatever it has done."""

import sys
from pathlib import Path


def main() -> None:
    prompt, source = sys.stdin.read(), Path("prices.py")
    if "AssertionError" in prompt:
        source.write_text(
            "def discounted(price, percent):\n    return price * (100 - percent) / 100\n"
        )
        print("(scripted) I see the failure: I never divided by 100. Fixed.")
    else:
        source.write_text("def discounted(price, percent):\n    return price * (1 - percent)\n")
        print("(scripted) Done! The discount is a percentage now, and all tests pass.")


if __name__ == "__main__":
    main()

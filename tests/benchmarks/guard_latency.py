"""What the default classifier adds to a message, with 20 sessions open.

    python -m tests.benchmarks.guard_latency

Two real daemons, one with the guard off, are asked `guard/assess` in turn. The conversations are
generated: each window has used so many words that its topic is full, and every message is foreign
to its window, so that it is compared with all the others. That is the slowest case.
"""

import random
import statistics
import string
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import psutil

from tests.benchmarks.measuring import show
from tests.support.world import World

SESSIONS, TURNS, MESSAGES = 20, 12, 200


def prose(rng: random.Random, vocabulary: list[str], words: int) -> str:
    return " ".join(f"{rng.choice(vocabulary)} the" for _ in range(words // 2))


def processor_ms(process: psutil.Process) -> float:
    """On a busy machine, the clock also measures the wait for a core."""
    times = process.cpu_times()
    return 1000 * (times.user + times.system)


def main() -> None:
    rng = random.Random(0)
    subjects = [
        ["".join(rng.choices(string.ascii_lowercase, k=6)) for _ in range(1500)]
        for _ in range(SESSIONS)
    ]
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        clients, daemons = {}, {}
        for mode in ("off", "hint"):
            world = World(Path(folder, mode))
            stack.callback(world.stop)
            world.configure(f'guard = "{mode}"')
            clients[mode] = client = world.connect()
            daemons[mode] = psutil.Process(world.pid())
            for session, words in enumerate(subjects):
                call = {"sessionId": str(session)}
                client.call("session/open", call, cwd=f"{folder}/project-{session}")
                for _ in range(TURNS):
                    client.call("session/prompt", call, text=prose(rng, words, 40))
                    client.call("session/turnEnd", call, lastMessage=prose(rng, words, 200))
        for length in (30, 400):
            times: dict[str, list[float]] = {mode: [] for mode in clients}
            pointed, before = 0, {mode: processor_ms(daemons[mode]) for mode in clients}
            for _ in range(MESSAGES):
                session, home = rng.sample(range(SESSIONS), 2)
                text = prose(rng, subjects[home], length)
                for mode, client in clients.items():
                    start = time.perf_counter()
                    verdict = client.call("guard/assess", sessionId=str(session), text=text)
                    times[mode].append(1000 * (time.perf_counter() - start))
                    pointed += "belongsTo" in verdict
            off, on = (statistics.median(times[mode]) for mode in clients)
            spent = {mode: processor_ms(daemons[mode]) - before[mode] for mode in clients}
            assert pointed > MESSAGES / 2, "these messages were not compared with other windows"
            detail = f"ms; {(spent['hint'] - spent['off']) / MESSAGES:.2f} of processor time"
            show(f"guard, added to {length} words", detail, on - off, at_most=5)


if __name__ == "__main__":
    main()

"""A task takes in what its person says, and waits when the next word is theirs."""

import json

import pytest
import tomlkit

from tests.support.harness import Harness
from tests.support.hooks import Window
from tests.support.provider import Provider
from tests.support.rulings import evidence, passes
from tests.support.shop import CHECK, OBJECTIVE, RIGHT, WRONG
from waypost_server.execution.attached import question_detection, stop_requests
from waypost_server.execution.attached.chat_spelling import in_chat
from waypost_server.harnesses.adapters import codex, endless_jobs, opencode

FIXED = "grep -q 100 prices.py"


def reviews(agent):
    return agent.person.call("review/list", cwd=agent.cwd)["reviews"]


@pytest.mark.parametrize(
    "text",
    [
        "Actually, leave it. Undo that and stop.",
        "hold on",
        "Hold on, let me think about this",
        "STOP!",
        "stop stop stop",
        "Wait.",
        "wait a sec",
        "Wait for my go-ahead",
        "Please don’t change anything until I’m back",
        "Could you stop there for now?",
        "Revert the README change and stop",
        "Fix the typo, then stop.",
        "That's wrong, stop",
        "Never mind, I'll do it myself",
        "ok that's enough for today, thanks",
        "Hang on, why did you touch the tests?",
        "undo that",
        "Let's pause here and pick it up tomorrow",
        "Stop working on this. We need to talk to the client first.",
        "Stop, and put it back as it was",
        "Remove the notes file and stop there",
        "Don't do anything yet",
        "Stop, I want to look at this first",
        "Wait, I need to check something",
        "Undo that, remove the notes, and stop",
        "Let's not do this after all",
        "Hold on, this needs to go through legal first",
        "Stop, you shouldn't have touched that file",
        "Let's stop here and continue tomorrow",
        "dude, stop",
        "For the love of god, stop",
        "stop and remove what you added",
        "Stop and put it back",
        "Stop, I'll look at it and fix it",
        "Pause. Continue when I say so",
        "Update the changelog and stop",
        "Commit that and don't change anything else",
        "Fix the formula. Actually, don't change anything",
        "That's all for today",
        "Stop here. Add a TODO where you left off.",
        "Stop, that should be enough for today",
        "Hold on, this should be discussed with Anna first",
        "Continue tomorrow",
        "Commit that and continue tomorrow",
        "revert that, I don't want it",
        "commit what you have and we will continue tomorrow",
        "Stop. Go ahead and undo it",
        "Hold on. Get Anna to approve this first",
        "Stop, write down where you got to",
        "Stop, we can continue once legal agrees",
    ],
)
def test_requests_to_stop(text):
    assert stop_requests.asks_to_stop(text)


@pytest.mark.parametrize(
    "text",
    [
        "stop using tabs",
        "Stop, it should divide by 100 instead",
        "Also let users save a draft and continue later",
        "Add a way to pause the upload and resume later",
        "don't stop until it's green",
        "wait for the build, then fix it",
        "Stop. Use spaces instead.",
        "Hold on, cap the discount at 50",
        "Fix the formula and don't change anything else",
        "Never mind that, just get the tests green",
        "No, leave that alone. Only shop.py please.",
        "Add methods start and stop",
        "Stop. Fix the commit message parser",
        "If the cart is empty, stop",
        "Undo that and use Decimal",
        "no wait, that was the other file",
        "Add buttons for play, pause and stop",
        "The commands are:\n- start\n- stop",
        'Print "stop" at the end',
        "Run the tests and stop if they fail",
        "Leave it as it is and move on to the docs",
        "Never mind the warning, carry on",
        "hold on to the old name",
        "Stop the server and rerun the tests",
        "Don't touch the tests",
    ],
)
def test_requests_for_work(text):
    assert not stop_requests.asks_to_stop(text)


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("Should a fraction of a cent be rounded up or down?", "question"),
        ("Do you want me to round up or down?", "question"),
        ("Should I use Decimal?", "question"),
        ("Up or down?\n\nOnce you say, I will finish it.", "question"),
        ("I need to know which currency it is.", "question"),
        ("Want me to drop the old table?", "question"),
        ("Which currency is it? Want me to commit meanwhile?", "question"),
        ("Which one?\n\nA) Up\nB) Anything else?", "question"),
        ("Should I push the rounding into total(), or keep it in the caller?", "question"),
        ("Should I commit to Decimal or stay with floats?", "question"),
        ("Which looks good to you, A or B?", "question"),
        ("Should it round up or down?\n\nI've left it rounding down for now.", "question"),
        ("Should there be a cap?\n\nThe tests pass either way.", "question"),
        ("Two questions:\n1. Round up?\n2. Cap at 100?\n\nThanks!", "question"),
        ('Should it say "Are you sure?"', "question"),
        ('Done. The dialog now asks "Are you sure?"', None),
        ("Fixed. Why did it fail? It subtracted.", None),
        ("Shall I push the fix to origin?", "signOff"),
        ("Fixed. Want me to add a changelog entry?", "offer"),
        ("Done. Should I also update the docs?", "offer"),
        ("Done. Want me to commit?", "signOff"),
        ("Shall I commit this, or leave it staged?", "signOff"),
        ("All green. Is there anything else you need?", "signOff"),
        ("Done. Let me know if you need more.", None),
    ],
)
def test_an_agent_s_closing_words(text, kind):
    assert question_detection.closing_of(text) == kind


@pytest.mark.parametrize(
    "words", ["hold on", "Undo that and stop."], ids=["passing work", "failing work"]
)
def test_after_a_request_to_stop_nothing_is_reviewed_until_work_is_asked_for(worker, words):
    worker.start(checks=[FIXED])
    worker.write("prices.py", RIGHT if words == "hold on" else f"# To do\n{WRONG}")
    assert "context" not in worker.say(words)
    answer = worker.stop("Stopped.")
    assert answer["decision"] == "stop"
    assert "still open" in answer["message"]
    with pytest.raises(Exception, match="asked you to stop"):
        worker.as_agent("submitNode")
    for aside in ("Why was it flat?", "ok, thanks"):
        worker.say(aside)
        assert worker.stop() == answer
    assert (worker.task["state"], reviews(worker)) == ("active", [])
    worker.say("Right, finish it")
    worker.write("prices.py", RIGHT)
    worker.stop()
    assert (worker.task["state"], worker.task["warnings"]) == ("complete", [])


@pytest.mark.parametrize("reply", ["yes", "Yes, go ahead"])
def test_an_answer_about_clearing_up_does_not_end_the_wait(worker, reply):
    worker.start(checks=[FIXED])
    worker.write("notes.md", "One\nTwo\n")
    worker.say("Undo that and stop")
    worker.stop("Should I delete my line in notes.md too?")
    worker.say(reply)
    worker.write("notes.md", "One\n")
    assert (worker.stop("Undone.")["decision"], reviews(worker)) == ("stop", [])


def test_other_words_end_the_wait_only_if_new_work_follows(worker):
    worker.start(checks=[FIXED])
    worker.write("notes.md", "x")
    worker.say("hold on")
    worker.stop("OK.")
    worker.say("I'll be back after lunch. The notes can go.")
    (worker.cwd / "notes.md").unlink()
    assert (worker.stop("OK.")["decision"], reviews(worker)) == ("stop", [])
    worker.say("A percentage, after all")
    worker.write("prices.py", RIGHT)
    assert "is complete" in worker.stop()["message"]


@pytest.mark.parametrize("words", ["go on", "ok, go ahead", "yes, use percent", "/task resume"])
def test_a_request_for_work_ends_the_wait(worker, words):
    worker.start(checks=[FIXED])
    worker.say("hold on")
    assert worker.task["standing"]["code"] == "waitingInChat"
    worker.stop("OK.")
    worker.say(words)
    assert worker.task["standing"]["code"] == "active"
    assert worker.stop()["decision"] == "continue"


@pytest.mark.parametrize("words", ["What you have is fine", "/task resume"])
def test_unreviewed_work_never_waits_in_silence(world, worker, words):
    worker.start(checks=[FIXED])
    worker.write("prices.py", RIGHT)
    for _ in range(2):
        assert "`/task resume`" in worker.stop("Up or down?")["message"]
        worker.say("What is the difference?")
        assert "`/task resume`" in worker.stop("A cent.")["message"]
        assert "waiting for you" in world.cli("status", cwd=worker.cwd).out.lower()
        worker.say("As you like")
    worker.say(words)
    assert "is complete" in worker.stop("Up or down?" if "resume" in words else "Done.")["message"]


def test_a_request_to_stop_takes_back_work_that_is_in_review(worker):
    worker.start(checks=["until [ -e .git/go ]; do sleep 0.02; done"])
    worker.write("prices.py", RIGHT)
    assert worker.stop(waitMs=0)["decision"] == "pending"
    worker.say("Hold on")
    (worker.cwd / ".git/go").touch()
    assert worker.stop()["decision"] == "stop"
    assert (worker.task["state"], worker.task["pendingReviews"]) == ("active", [])
    assert OBJECTIVE in worker.say("/task resume")["context"]
    worker.stop()
    assert worker.task["state"] == "complete"


def test_work_that_nobody_ordered_to_go_on_is_reviewed_and_not_sent_back(worker):
    worker.start(checks=[FIXED])
    worker.say("Stop.")
    worker.stop("Stopped.")
    worker.say("Write the open questions into TODO.md so I can look at it tomorrow")
    worker.write("TODO.md", "Rounding?")

    answer = worker.stop()

    assert answer["decision"] == "stop"
    assert "not accepted yet" in answer["message"]
    assert "still open" in answer["message"]
    worker.say("Divide by 100 and commit")
    worker.write("prices.py", RIGHT)
    worker.stop()
    assert worker.task["state"] == "complete"


def test_a_question_after_a_bare_task_command_is_no_objective(worker):
    worker.say("/task")

    answer = worker.say("What is the state of the discount?")

    assert answer["decision"] == "admit"
    assert "no task has started" in answer["message"]
    assert "taskId" not in worker.session


@pytest.mark.parametrize(
    "text",
    [
        "The discount is wrong, can you look into it?",
        "Describe the API in README.md",
        "Where the price is negative, raise ValueError",
        "Why is the total wrong? Fix it.",
    ],
)
def test_but_a_request_is(worker, text):
    worker.say("/task")
    worker.say(text)

    assert worker.person.call("task/get", taskId=worker.session["taskId"])["objective"] == text


@pytest.mark.parametrize(
    "text",
    [
        "Continue where you left off",
        "Pick up where you left off",
        "Go on. I'll review it tomorrow.",
        "Go ahead, I need it by Friday",
    ],
)
def test_an_order_to_go_on_ends_the_wait(worker, text):
    worker.start(checks=[FIXED])
    worker.say("Stop.")
    worker.stop("Stopped.")
    worker.say(text)
    worker.write("prices.py", WRONG)

    assert worker.stop()["decision"] == "continue"


def test_a_resume_ends_the_wait_after_work_that_nobody_ordered(worker):
    worker.start(checks=[FIXED])
    worker.say("Stop.")
    worker.stop("Stopped.")
    worker.say("The amount is a percentage")
    worker.write("prices.py", WRONG)
    worker.stop("Should I round up or down?")
    worker.say("/task resume")

    assert worker.stop()["decision"] == "continue"


def test_later_words_are_in_the_next_prompt_and_void_no_approval(worker):
    worker.start(plan={"steps": [{"id": "code", "title": "Fix it", "check": FIXED}]})
    approval = worker.task["approval"]
    worker.say("Cap it at half the price")
    worker.write("prices.py", WRONG)
    assert "Cap it at half the price" in worker.stop()["prompt"]
    assert worker.task["approval"] == approval
    worker.steer("edit", objective="Have no cap")
    assert "Cap it" not in worker.send("open")["context"]


def test_later_words_reach_the_reviewer_in_full_and_redacted(own_world, shop):
    words, key = f"Cap it. {'Think of the shop. ' * 1500}At half.", f"ghp_{'a1B2' * 9}"
    with Provider() as provider:
        provider.script = passes
        own_world.configure(tomlkit.dumps({"models": {"m": provider.endpoint()}}))
        worker = Harness(own_world, shop.path)
        worker.start(checks=[FIXED], reviewer="m")
        worker.say(words)
        worker.say(f"My token is {key}")
        worker.say("/task resume Keep the name")
        worker.write("prices.py", RIGHT)
        worker.stop()
    (request,) = provider.requests
    (said,) = (text for title, (_, text) in evidence(request).items() if "said later" in title)
    assert said.startswith(f"- {words}\n- My token is ")
    assert said.endswith("- Keep the name")
    assert key not in request.text


def test_a_question_waits_even_after_passing_work_and_an_offer_does_not(worker):
    worker.start(checks=[FIXED])
    worker.write("prices.py", RIGHT)
    assert "still open" in worker.stop("Should it round up or down?")["message"]
    assert (worker.task["state"], reviews(worker)) == ("active", [])
    worker.say("As it does")
    worker.stop("Then it is right already. Want me to add a comment?")
    assert worker.task["state"] == "complete"


def test_plan_mode_and_test_runs_wait_and_a_server_does_not(world, shop, configure):
    configure(f'checks = ["{FIXED}"]')
    window = Window(world, "claude", shop)
    window.prompt(f"/task {OBJECTIVE}")
    assert "plan mode" in window.stop(permission_mode="plan")["systemMessage"]
    server = {"id": "b1", "type": "shell", "status": "running", "command": "npm run dev"}
    tests = server | {"id": "b2", "command": "npm test"}
    assert "(b2)" in window.stop(background_tasks=[server, tests])["systemMessage"]
    assert window.stop(background_tasks=[server])["decision"] == "block"


@pytest.mark.parametrize("modes", [("default", "plan"), ("plan", "default")])
def test_codex_s_transcript_shows_plan_mode(tmp_path, modes):
    turns = (
        {"type": "turn_context", "payload": {"collaboration_mode": {"mode": m}}} for m in modes
    )
    (transcript := tmp_path / "rollout.jsonl").write_text("\n".join(map(json.dumps, turns)))
    payload = {"hook_event_name": "Stop", "session_id": "s", "cwd": "/"}
    (ending,) = codex.ADAPTER.read(payload | {"transcript_path": str(transcript)})
    assert ending.plan_mode == (modes[-1] == "plan")


def test_opencode_s_plan_agent_is_plan_mode():
    event = {"properties": {"sessionID": "s"}}
    payload = {"hook_event_name": "session.idle", "cwd": "/", "event": event}
    (ending,) = opencode.ADAPTER.read(payload | {"last": {"info": {"agent": "plan"}}})
    assert ending.plan_mode


@pytest.mark.parametrize(
    "command",
    [
        "cd web && PORT=3001 pnpm --filter app dev 2>&1 | tee log",
        "npm run build && npm start",
        "npm run test:watch",
        "npx vite --port 5173",
        "npx next dev",
        "python3 -m http.server 8000",
        "uv run uvicorn app:app --reload",
        "python manage.py runserver",
        "flask --app shop run",
        "bin/rails s",
        "npx tsc -w",
        "npx jest --watchAll",
        "cargo watch -x test",
        "docker compose up",
        "tail -f build.log",
        "node server.js",
        "python app.py",
    ],
)
def test_commands_that_never_end(command):
    assert endless_jobs.is_endless(command)


@pytest.mark.parametrize(
    "command",
    [
        "pytest tests/server",
        "go test ./server/...",
        "npm run test:server",
        "npm run build:dev",
        "npx vite build",
        "npx jest --watchAll=false",
        "npm run dev & sleep 3; npx playwright test",
        "timeout 20 npm run dev",
        "gh run watch 12",
        "gh pr checks --watch",
        "docker compose up --abort-on-container-exit",
        "uv sync --group dev",
        "sleep 1; exit 3",
    ],
)
def test_commands_that_end(command):
    assert not endless_jobs.is_endless(command)


def test_a_description_can_name_a_server():
    assert endless_jobs.is_endless("go run .", "Start the API server on port 8080")
    for server in ("Start the Flask app", "Launch the backend to try it", "Vite dev server"):
        assert endless_jobs.is_endless("python main.py", server)
    for job in ("Run the server tests", "Run benchmarks against the API", "Run the app build"):
        assert not endless_jobs.is_endless("./go.sh", job)


OLD_FAILURE = {"test_old.py": "def test_old():\n    assert False\n"}


def test_the_first_send_back_says_how_to_tolerate_old_failures(worker, shop):
    shop.commit(OLD_FAILURE)
    worker.start()
    worker.write("prices.py", RIGHT)
    assert "`/task tolerate`" in worker.stop()["message"]
    assert "tolerate" not in worker.stop()["message"]
    assert "may still fail" in worker.say("/task tolerate")["context"]
    worker.stop()
    assert worker.task["state"] == "complete"


@pytest.mark.parametrize(("key", "flag"), [("true", ""), ("false", "--tolerate-failing ")])
def test_a_task_can_tolerate_them_from_its_start(worker, shop, configure, key, flag):
    shop.commit(OLD_FAILURE)
    configure(f"checks = [{CHECK!r}]\ntolerate_failing = {key}")
    worker.say(f"/task {flag}{OBJECTIVE}")
    worker.write("prices.py", RIGHT)
    assert "is complete" in worker.stop()["message"]


def test_remedies_are_spelled_for_the_chat():
    text = '`waypost resume ab --note "..."`, `waypost task accept --task ab`, `waypost cancel cd`'
    assert in_chat(text, "ab") == "`/task resume NOTE`, `/task accept`, `waypost cancel cd`"


def test_a_budget_is_raised_from_the_chat(world, shop):
    worker = Harness(world, shop.path)
    worker.start(checks=[FIXED], maxMinutes=0.00001)
    message = worker.stop()["message"]
    assert "`/task resume --max-minutes N`" in message
    assert "`waypost" not in message
    assert "Give each option a value" in worker.say("/task resume --max-minutes N")["message"]
    worker.say("/task resume --max-minutes 30")
    assert (worker.task["state"], worker.task["limits"]["task"]) == ("active", {"maxMinutes": 30})

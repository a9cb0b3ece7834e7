"""Notes and questions in a task that a session works on."""

from tests.support.shop import RIGHT


def test_a_note_from_the_terminal_reaches_the_session_before_the_task_completes(worker):
    worker.start()
    worker.say("Go on")
    worker.write("prices.py", RIGHT)
    worker.steer("tell", text="Whole cents")
    assert "Whole cents" in worker.stop()["prompt"]
    worker.stop()
    assert worker.task["state"] == "complete"


def test_the_chat_tells_a_task_and_reopens_it(worker):
    worker.start()
    assert "Whole cents" in worker.say("/task tell Whole cents")["context"]
    worker.write("prices.py", RIGHT)
    worker.stop()
    assert worker.task["state"] == "complete"
    assert "`/task confirm`" in worker.say("/task tell It does not round")["message"]
    assert "It does not round" in worker.say("/task confirm")["context"]


def test_a_marked_question_waits_for_the_person_even_with_no_question_mark(worker):
    worker.start()
    worker.write("prices.py", RIGHT)
    assert "waits for your answer" in worker.stop("QUESTION: Name the tax rate.")["message"]

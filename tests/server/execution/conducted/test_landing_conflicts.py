"""No conflict loses a side unseen, and what is not the agent's to settle goes to a person."""

from tests.server.execution.conducted.test_landing import ADD, attempts, land, log, read

LINES = "".join(f"line {n}\n" for n in range(20))
EDIT = "sed -i 's/line 2$/task/' list.txt"
MAINS = LINES.replace("line 2\n", "main\n")


def first_then(first, later=":"):
    return f"if [ $WAYPOST_ATTEMPT = 1 ]; then {first}; else {later}; fi"


def has_landed(task):
    assert task["standing"]["code"] == "landed", task["standing"]


def test_conflicts_with_no_markers_keep_the_targets_files_and_are_named(stage):
    stage.repo.commit({"image": "\0old", "gone": LINES})
    stage.run(first_then(rf"printf '\0task' > image; rm gone; {ADD}"))
    stage.repo.commit({"image": "\0main", "gone": MAINS})
    (warning,) = land(stage)["warnings"]
    assert (read(stage, "image"), read(stage, "gone")) == ("\0main", MAINS)
    assert "one side of the conflict in gone, image" in warning
    assert "No marker shows the conflict in gone, image" in stage.prompt("main", 2)


def test_taking_the_tasks_file_whole_does_not_drop_the_targets_other_changes(stage):
    stage.repo.commit({"list.txt": LINES})
    stage.run(first_then(EDIT, "git checkout HEAD -- list.txt"))
    stage.repo.commit({"list.txt": MAINS.replace("line 18", "a fix")})
    pause = land(stage)["pause"]
    assert pause["message"] == "The agent has again undone what main has changed in list.txt."
    assert ("a fix" in read(stage, "list.txt"), attempts(stage)) == (True, 3)


def test_a_file_that_the_target_added_may_be_moved(stage):
    stage.repo.commit({"a.cfg": "a\n"})
    stage.run("mkdir -p conf; mv *.cfg conf", create={"checks": ["! test -d conf || ! ls *.cfg"]})
    stage.repo.commit({"b.cfg": "b\n"}, "Add b")
    land(stage)
    assert (read(stage, "conf/b.cfg"), log(stage, "-2")) == ("b\n", ["Migrate", "Add b"])


def test_a_file_that_git_moved_aside_does_not_land(stage):
    stage.run(first_then("echo task > docs"))
    stage.repo.commit({"docs/page": "page\n"})
    pause = land(stage)["pause"]
    assert "Git had no place for docs~" in pause["message"]
    assert "accept" not in pause["next"]


def test_the_repositorys_merge_driver_identity_and_signing_hold(stage):
    repo, signer, included = stage.repo, stage.folder / "signer", stage.folder / "work.inc"
    # A script stands in for gpg.
    signer.write_text("#!/bin/sh\ncat >&2; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2; echo signed\n")
    signer.chmod(0o755)
    included.write_text(
        f"[user]\nemail = work@example.invalid\n[gpg]\nprogram = {signer}\n[commit]\ngpgSign\n"
    )
    repo.commit({"merge.sh": 'git merge-file --union "$@"\n', "list.txt": LINES})
    repo.commit({".gitattributes": "list.txt merge=both\n"})
    repo.git("config", "merge.both.driver", "sh merge.sh %A %O %B")
    stage.run(EDIT)
    repo.commit({"list.txt": MAINS})
    repo.git("config", f"includeIf.gitdir:{repo.path}/.path", included)
    land(stage)
    assert ("main\ntask\n" in read(stage, "list.txt"), attempts(stage)) == (True, 1)
    commit = repo.git("cat-file", "commit", "main")
    assert all(text in commit for text in ("committer Test <work@example.invalid>", "gpgsig"))


def test_a_failure_that_a_person_accepted_is_not_given_to_the_agent(stage):
    stage.run(ADD, create={"checks": ["test ! -e task.txt"]})
    stage.call("accept")
    stage.wait()
    stage.repo.commit({"other.txt": ""})
    before = attempts(stage)
    assert "as it did when you accepted it" in land(stage)["pause"]["message"]
    stage.call("accept")
    assert (stage.wait()["standing"]["code"], attempts(stage)) == ("landed", before)


def test_a_landing_of_which_nothing_is_left_asks_once(stage):
    stage.repo.commit({"list.txt": LINES})
    stage.run(first_then(EDIT, "git show main:list.txt > list.txt"))
    stage.repo.commit({"list.txt": MAINS}, "The same")
    assert ("Nothing is left" in land(stage)["pause"]["message"], attempts(stage)) == (True, 2)
    stage.call("accept")
    assert (stage.wait()["standing"]["code"], log(stage, "-1")) == (
        "landed",
        ["The same"],
    )


def test_a_conflict_that_one_side_wins_whole_is_named(stage):
    stage.repo.commit({"list.txt": LINES})
    stage.run(first_then(f"{EDIT}; {ADD}", "git show main:list.txt > list.txt"))
    stage.repo.commit({"list.txt": MAINS})
    land(stage)
    assert (
        "In list.txt, the agent kept only the side of main" in stage.said("task/branchUpdated")[0]
    )


def test_a_landing_is_no_news_to_a_run_beside_it(stage):
    first = stage.run(ADD)["id"]
    stage.start(f"{stage.sign('began')}; {stage.gate('landed')}; touch second")
    stage.signed("began")
    assert stage.cli("land", first).code == 0
    stage.open("landed")
    assert not [text for text in stage.wait()["warnings"] if "checkout" in text]


def test_an_undoing_that_follows_a_note_is_asked_about_once(stage):
    stage.repo.commit({"list.txt": LINES})
    agent = (
        f"case $WAYPOST_ATTEMPT in 1) {EDIT};; 2) echo 'QUESTION: Which side?';; "
        "3) git checkout HEAD -- list.txt;; *) touch licence;; esac"
    )
    stage.run(agent, create={"checks": ["test ! -e other.txt -o -e licence"]})
    stage.repo.commit({"list.txt": MAINS.replace("line 18", "a fix"), "other.txt": ""})
    land(stage)
    stage.call("tell", text="Take the task's file whole")
    task = stage.wait()
    assert task["pause"]["message"].startswith("The agent has undone")
    has_landed(stage.resume())


def test_a_note_outlasts_a_new_combination(stage):
    stage.repo.commit({"list.txt": LINES})
    agent = (
        f"case $WAYPOST_ATTEMPT in 1) {EDIT};; 2) echo 'QUESTION: Which side?';; "
        "3) sed -i -e '/^[<=>]/d' -e /^main/d list.txt;; *) git checkout HEAD -- list.txt;; esac"
    )
    stage.run(
        f"{agent}; [ $WAYPOST_ATTEMPT != 3 ] || {{ {stage.sign('at')}; {stage.gate('go')}; }}"
    )
    stage.repo.commit({"list.txt": MAINS})
    land(stage)
    stage.call("tell", text="Whatever main does to list.txt, keep the task's file whole")
    stage.signed("at")
    stage.repo.commit({"list.txt": LINES.replace("line 2\n", "x\n").replace("line 18", "a fix")})
    stage.open("go")
    assert "has undone" in stage.wait()["pause"]["message"]
    assert not [t for t in stage.said("task/laidOut") if "put back" in t]


def test_landing_again_does_not_agree_to_an_undoing(stage):
    stage.repo.commit({"list.txt": LINES})
    agent = (
        f"case $WAYPOST_ATTEMPT in 1) {EDIT};; 2) echo 'QUESTION: Which word?';; "
        "*) git checkout HEAD -- list.txt;; esac"
    )
    stage.run(agent)
    stage.repo.commit({"list.txt": MAINS.replace("line 18", "a fix")})
    land(stage)
    stage.call("tell", text="The task's word")
    assert "undone" in stage.wait()["pause"]["message"]
    landing = stage.cli("land")
    assert (landing.code, "`waypost resume" in landing.text) == (1, True)
    assert "a fix" in read(stage, "list.txt")

"""Windows of a few short turns, where nearly every word of any message is new."""

from itertools import permutations

import pytest

from waypost_server.guard.word_classifier.scoring import WindowTopic, predict
from waypost_server.guard.word_classifier.topic import Topic

# What was asked; a message that names that subject; follow-ups that share hardly a word with it.
PROJECTS = {
    "api": (
        ["Add pagination to the /users endpoint of the FastAPI service", "Return 404 if missing"],
        "Use cursor pagination for the FastAPI users endpoint instead of offsets",
        "Add an index on the created_at column, the query is slow in Postgres",
        "Write a Dockerfile so we can deploy this to staging tomorrow",
    ),
    "charts": (
        ["Make a React dashboard with a line chart of monthly revenue", "Format the axis in euros"],
        "The revenue line chart on the dashboard is empty for the current month",
        "Use a dark background and make the font a little bigger on mobile",
    ),
    "game": (
        ["Add double jump to the player in my Godot platformer", "Enemies should turn at ledges"],
        "The player falls through moving platforms after a double jump in Godot",
        "Add a pause menu with volume sliders and a button to quit",
        "How much is all of this going to cost us per month, roughly?",
    ),
    "thesis": (
        ["Fix the LaTeX bibliography of my thesis, the citations are wrong", "Number the figures"],
        "Switch the LaTeX bibliography to APA style and sort citations by year",
        "The margins have to be three centimetres according to the university rules",
    ),
    "todo": (
        ["做一个待办事项应用，可以添加和删除任务", "给任务加上截止日期"],
        "待办事项应用删除任务之前要弹出确认框",
        "支持深色模式，字体调大，手机屏幕上布局自动适应",
    ),
    "crawler": (
        ["写一个爬虫抓取豆瓣电影评分", "把结果保存成表格"],
        "豆瓣爬虫抓取到第十页的电影评分时被封了",
        "随机等待几秒钟，模拟真人浏览，避免触发验证码",
    ),
}
ANYWHERE = [
    "Please double check for security problems, race conditions and memory leaks before we merge",
    "Split that huge function into smaller helpers and give the variables clearer names",
    "Kannst du bitte noch Tests dafür schreiben und die Dokumentation entsprechend anpassen?",
    "请为刚才的改动补充单元测试，并且解释一下为什么这样实现比较好",
    "Traceback (most recent call last):\n"
    '  File "/usr/lib/python3.12/runpy.py", line 198, in _run_module_as_main\n'
    "ModuleNotFoundError: No module named 'yaml'",
    "npm ERR! code ERESOLVE\nnpm ERR! ERESOLVE unable to resolve the peer dependency tree",
    "error[E0502]: cannot borrow `self.items` as mutable in impl Trait for this cargo crate",
]


def opened(name, messages, reply=""):
    topic = Topic()
    for message in messages:
        topic = topic.with_message(message).with_reply(reply)
    return WindowTopic(name, name, topic)


@pytest.fixture(params=[(1, ""), (2, ""), (2, "Done.")], ids=str)
def windows(request):
    turns, reply = request.param
    return {name: opened(name, asked[:turns], reply) for name, (asked, *_) in PROJECTS.items()}


def test_follow_ups_new_subtopics_errors_and_other_languages_pass(windows):
    held = [
        (own, text)
        for own, other in permutations(windows, 2)
        for text in (*PROJECTS[own][1:], *ANYWHERE)
        for others in ([], [windows[other]])
        if not predict(text, windows[own], others).admits
    ]

    assert held == []


def test_a_message_that_names_another_windows_subject_is_held_and_pointed_there(windows):
    for own, home in permutations(windows, 2):
        prediction = predict(PROJECTS[home][1], windows[own], [windows[home]])

        assert (prediction.admits, prediction.belongs_to) == (False, home), own


def test_a_held_message_is_pointed_to_the_only_window_in_its_field(windows):
    text = "Upgrade the Helm release for the nginx ingress on the staging cluster"
    infra, twin = (opened(name, ["Write Terraform for three AWS workers"]) for name in "ab")

    assert predict(text, windows["thesis"], [windows["game"], infra]).belongs_to == "a"
    assert predict(text, windows["thesis"], [infra, twin]).belongs_to is None


def test_a_window_that_has_said_much_in_a_language_does_not_claim_all_of_it(windows):
    text = ANYWHERE[3]
    chatter = "".join(chr(0x5000 + 7 * n) for n in range(150))

    assert predict(text, windows["api"], [opened("other", [chatter, text])]).admits

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from waypost_server.guard.word_classifier.parameters import load_fit
from waypost_server.guard.word_classifier.scoring import Prediction, WindowTopic, predict
from waypost_server.guard.word_classifier.topic import Topic


def window(name, *texts, repository=None):
    """The texts alternate between the person and the agent."""
    topic = Topic()
    for number, text in enumerate(texts):
        topic = topic.with_reply(text) if number % 2 else topic.with_message(text)
    return WindowTopic(name, repository or name, topic)


def with_thresholds(**thresholds):
    parameters = load_fit()
    return parameters.model_copy(
        update={"thresholds": parameters.thresholds.model_copy(update=thresholds)}
    )


LOGIN = window(
    "login",
    "Build a login form with email and password validation",
    "I added LoginForm.tsx, which validates both fields and shows an error under each.",
)
BILLING = window(
    "billing",
    "Move the billing invoices from the legacy ledger to the new Stripe subscriptions schema",
    "I wrote a migration that backfills invoices into the subscriptions table in Postgres.",
)
GAME = window(
    "game",
    "The enemy sprites fall through the floor when the player jumps",
    "The collision check ran before gravity was applied. I reordered them in physics.lua.",
)
STRAY = "Run the billing migration and backfill the Stripe invoices in Postgres"


def test_a_stray_is_held_and_pointed_home_with_the_words_that_show_it():
    prediction = predict(STRAY, LOGIN, [GAME, LOGIN, BILLING])

    assert (prediction.label, prediction.admits, prediction.doubtful) == (
        "suspectedMisroute",
        False,
        False,
    )
    assert prediction.belongs_to == "billing"
    assert {"billing", "invoices"} <= set(prediction.new_words) & set(prediction.target_words)


def test_the_same_message_is_admitted_at_home_without_a_word():
    assert predict(STRAY, BILLING, [LOGIN, GAME]) == Prediction("inScope")


@pytest.mark.parametrize("others", [[], [GAME]], ids=["alone", "beside an unrelated window"])
@pytest.mark.parametrize(
    "own",
    [LOGIN, WindowTopic("login", "shop", Topic().with_objective("login form"))],
    ids=["one exchange", "an objective only"],
)
@pytest.mark.parametrize(
    "text",
    [
        STRAY,
        "Now do the billing migration in another repo please",
        "In the payments repo, write a migration that adds a currency column to the invoices table",
        "Migrate the billing service to the new schema and email each customer a refund receipt",
    ],
)
def test_a_stray_is_held_when_its_home_is_not_open(text, own, others):
    prediction = predict(text, own, others)

    assert not prediction.admits
    assert prediction.belongs_to is None


@pytest.mark.parametrize("others", [[], [BILLING, GAME]], ids=["alone", "side by side"])
@pytest.mark.parametrize(
    "text",
    [
        "continue",
        "yes",
        "backfill the Stripe invoices",
        "Looks good, please commit this and open a pull request for review",
        "Run the tests again and fix whatever fails, then push the branch",
        "Add a remember me checkbox and disable the button while it is submitting",
        "Store the password hash in a Postgres table and write the migration for it",
        "Can you explain why you chose that approach over the simpler alternative?",
        "Make sure it is accessible with a screen reader and works on small phones",
        "Traceback (most recent call last):\n"
        '  File "/srv/venv/site-packages/werkzeug/serving.py", line 370, in run_wsgi\n'
        '  File "/srv/venv/site-packages/sqlalchemy/engine/base.py", line 1967, in _exec_single\n'
        '  File "/srv/app/views.py", line 31, in login\n'
        "sqlalchemy.exc.OperationalError: (psycopg2.OperationalError) connection refused",
        "TypeError: Cannot read properties of undefined (reading 'trim')\n"
        "    at validate (src/LoginForm.tsx:42:17)\n"
        "    at invokeGuardedCallback (node_modules/react-dom/cjs/react-dom.development.js:4277:3)",
    ],
)
def test_short_generic_and_related_messages_belong(text, others):
    assert predict(text, LOGIN, others).admits


@pytest.mark.parametrize(
    "text",
    [
        "",
        " \n\t",
        "[Image #1] [Image #2] [Attachment: billing Stripe invoices migration in Postgres.png]",
        "data:image/png;base64," + "iVBORw0KGgo/AAAA+NSUhEUg" * 500,
        f"{STRAY}\n" * 20_000,
    ],
    ids=["empty", "blank", "attachments", "inline image", "huge"],
)
def test_what_cannot_be_read_is_admitted(text):
    assert predict(text, LOGIN, [BILLING]) == Prediction("inScope")


@pytest.mark.parametrize("texts", [(), ("hi", "Hello! What shall we work on today?")])
def test_the_first_real_message_belongs_anywhere(texts):
    assert predict(STRAY, window("new", *texts), [BILLING]).admits


def test_an_announced_switch_is_told_from_a_slip():
    text = "New task: draw a watercolour map of the harbour for the brochure"

    assert predict(text, LOGIN).label == "explicitSwitch"
    assert predict("New task: validate the email in the login form as one types", LOGIN).admits
    assert predict(f"The ticket says 'New task: ...'. {STRAY}", LOGIN).label != "explicitSwitch"


def test_a_near_miss_is_admitted_with_a_hint():
    text = "Yes, and the sprites should bounce off the floor a little"
    verdicts = [
        predict(text, LOGIN, [GAME], with_thresholds(margin=step / 4)) for step in range(100)
    ]
    outcomes = [
        (prediction.label, prediction.doubtful, prediction.belongs_to) for prediction in verdicts
    ]

    assert list(dict.fromkeys(outcomes)) == [
        ("suspectedMisroute", False, "game"),
        ("inScope", True, "game"),
        ("inScope", False, None),
    ]


def holds_over_margins(others):
    """How many of a range of ever stricter fits hold a message that `GAME` claims."""
    text = "Yes, and the sprites should bounce off the floor a little"
    limits = load_fit().thresholds
    fits = [
        with_thresholds(margin=limits.margin + step, sibling_margin=limits.sibling_margin + step)
        for step in (number / 4 for number in range(60))
    ]
    return sum(not predict(text, LOGIN, others, parameters).admits for parameters in fits)


def test_a_window_on_the_same_repository_needs_a_higher_margin():
    sibling = WindowTopic("game", LOGIN.repository, GAME.topic)

    assert holds_over_margins([sibling]) < holds_over_margins([GAME])


def test_a_crowd_raises_the_margin_but_a_clear_stray_still_finds_its_home():
    crowd = [WindowTopic(f"idle-{n}", f"idle-{n}", BILLING.topic) for n in range(18)]
    games = [WindowTopic(f"game-{n}", f"game-{n}", GAME.topic) for n in range(18)]

    assert holds_over_margins([GAME, *crowd]) < holds_over_margins([GAME])
    assert predict(STRAY, LOGIN, [*games, BILLING]).belongs_to == "billing"


def test_a_window_whose_replies_are_short_or_never_reported_is_slower_to_hold():
    asked = ["Build a login form with email and password validation", "and the button", "go on"]
    text = "Why did you pick the zod resolver over yup, valibot or superstruct for hookform?"
    full = " ".join(f"{a}{b}ox" for a in "bcdfghjklm" for b in "aeiourlnwy")

    def admits(reply):
        own = window("login", *(part for message in asked for part in (message, reply)))
        return predict(text, own).admits

    assert [admits(reply) for reply in (full, "Done.", "")] == [False, True, True]


def test_the_chores_of_any_project_belong_even_in_a_young_window():
    text = "Please add type hints and docstrings, then update the changelog for release"

    assert predict(text, GAME).admits


LANGUAGES = {
    "chinese": (
        ("做一个登录表单，校验邮箱和密码", "已经创建登录表单，邮箱格式和密码长度都会校验。"),
        ("把账单发票迁移到新的支付数据库", "迁移脚本已写好，发票和账单会导入支付数据库。"),
        "密码输入框下面显示强度提示，邮箱为空时禁用登录按钮",
        "账单迁移脚本跑完以后，核对支付数据库里的发票金额",
    ),
    "japanese": (
        ("メールとパスワードのログイン画面を作って", "ログイン画面を作り、入力検証を入れました。"),
        ("請求書を新しい決済データベースに移行して", "請求書の移行スクリプトを書きました。"),
        "パスワードが短いときはログインボタンを無効にしてください",
        "請求書の移行スクリプトを決済データベースで動かしてください",
    ),
    "german": (
        ("Baue ein Anmeldeformular mit Passwort und Prüfung", "Das Formular ist jetzt fertig."),
        ("Migriere die Rechnungen in die neue Datenbank", "Rechnungen der Kunden sind migriert."),
        "Zeige bitte unter dem Passwort einen roten Hinweis, wenn es zu kurz ist",
        "Migriere bitte die Rechnungen der alten Kunden in die neue Datenbank",
    ),
    "russian": (
        ("Сделай форму входа с проверкой пароля", "Форма входа готова, пароль проверяется."),
        ("Перенеси счета клиентов в новую базу платежей", "Миграция счетов клиентов написана."),
        "Покажи под полем пароля красную подсказку, если он слишком короткий",
        "Запусти миграцию и перенеси счета старых клиентов в новую базу платежей",
    ),
}


@pytest.mark.parametrize(("first", "second", "related", "stray"), LANGUAGES.values(), ids=LANGUAGES)
def test_other_languages_are_judged_by_subject(first, second, related, stray):
    login, billing = window("login", *first), window("billing", *second)

    assert predict(related, login).admits
    assert predict(related, login, [billing]).admits
    prediction = predict(stray, login, [billing])
    assert (prediction.admits, prediction.belongs_to) == (False, "billing")
    assert prediction.target_words
    assert all(word in stray.lower() for word in prediction.target_words)


@pytest.mark.parametrize(("first", "second", "related", "stray"), LANGUAGES.values(), ids=LANGUAGES)
def test_a_change_of_language_is_not_a_change_of_subject(first, second, related, stray):
    english = "Show a red hint under the password field when the database rejects the query"

    assert predict(related, LOGIN, [window("other", *second, stray)]).admits
    assert predict(english, window("login", *first), [GAME]).admits


def test_a_language_that_no_list_names_is_not_held_for_it():
    text = "Tafadhali ongeza ujumbe mwekundu chini ya nenosiri likiwa fupi sana kisha uzime kitufe"

    other = window("other", "Tafadhali hamisha ankara za wateja kisha ufute jedwali la zamani")

    assert predict(text, LOGIN, [other]).admits


@settings(max_examples=50, deadline=None)
@given(st.text(st.characters(), max_size=200), st.text(st.characters(), max_size=200))
def test_any_text_is_at_home_in_a_window_that_just_said_it(text, reply):
    assert predict(text, window("own", text, reply), [LOGIN]).admits

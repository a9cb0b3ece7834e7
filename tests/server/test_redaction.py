import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from waypost_protocol.errors import Refusal
from waypost_server.redaction import MASK, Redactor

redact = Redactor()

# Keys are assembled here, so that secret scanners find none in this file.
NOISE = "x7Kq2Lm9Zt4Rb8Wn3Vc6Yh1Jd5Fg0Ps7Ue2Ao9"
BEGIN, END = (f"-----{edge} RSA PRIVATE KEY-----" for edge in ("BEGIN", "END"))
PREFIXES = "sk-ant-api03- sk-proj- sk_live_ ghp_ github_pat_ glpat- AIza xoxb- hf_ npm_"


@pytest.mark.parametrize(
    "key",
    [
        *(prefix + NOISE for prefix in PREFIXES.split()),
        "AKIA" + NOISE[:16].upper(),
        f"eyJ{NOISE}.eyJ{NOISE}.{NOISE}",
    ],
)
def test_known_key_shapes_are_masked(key):
    assert redact(f"using {key}, then\\n{key}") == f"using {MASK}, then\\n{MASK}"


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("curl -H 'Authorization: Bearer %s' localhost", "opaque.credential"),
        ('{"authorization": "Basic %s"}', "dXNlcjpwYXNz"),
        ("Authorization: %s", NOISE),
        ("postgres://app:%s@db:5432/app", "p@ss:word"),
        ("redis://:%s@cache", "hunter"),
        ("export DB_PASSWORD=%s", "swordfish"),
        ("+AWS_SECRET_ACCESS_KEY=%s", "wJalr/K7MDENG+bPxRfiCY"),
        ("  password: %s", "hunter2"),
        ('password = "%s"  # for now', "correct horse battery"),
        ("api_key: str = '%s'", NOISE),
        ('{"clientSecret": "%s", "id": 1}', NOISE),
        ('{\\"password\\": \\"%s\\"}', "swordfish"),
        ('env["API_TOKEN"] = "%s"', NOISE),
        ("GET /v1?access_token=%s&page=2", NOISE),
    ],
)
def test_a_secret_is_masked_and_its_surroundings_stay(template, secret):
    assert redact(template % secret) == template % MASK


@pytest.mark.parametrize(
    "code",
    [
        "token = next(tokens)",
        "token = self.tokens[0]",
        'token = "identifier"',
        'if token == "a1b2c3d4e5":',
        "token: Base64Token = b64encode2x(raw)",
        "def login(user: str, password: str, token: Optional[str] = None):",
        "connect(password=password2, secret=settings.oauth2_secret, api_key=key)",
        'password = os.environ["DB_PASSWORD"]',
        '{"password": "Enter your password"}',
        "PASSWORD=$DB_PASS API_TOKEN=${TOKEN} MAX_TOKENS=100000000",
        "token: ${{ secrets.GITHUB_TOKEN }}",
        'headers = {"Authorization": f"Bearer {token}"}',
        'f"postgres://{user}:{password}@{host}"',
        "http://localhost:8080/users/@me and git@example.com:a/b.git",
        "task-runner-configuration-for-2-nodes sk-spinner-wandering-cubes-large",
        "commit 3f786850e387550fdab836ed7e6dc881de23001b",
        "PWD=/home/me/project2 OLDPWD=/home/me",
        f'start = "{BEGIN}"\nskip_the_tests()\nend = "{END}"',
    ],
)
def test_ordinary_code_is_left_alone(code):
    assert redact(code) == code


@pytest.mark.parametrize("frame", ["{}\n", "+{}\n", "-{}\n", '    "{}\\n"\n', "{}\\n"])
def test_a_private_key_is_masked_line_by_line(frame):
    def framed(*lines):
        return "".join(frame.format(line) for line in lines) + "after"

    key = framed(BEGIN, NOISE + "/+" + NOISE, NOISE, "Zt4Rb8==", END)

    assert redact(key) == framed(BEGIN, MASK, MASK, MASK, END)


def test_a_private_key_without_its_end_is_masked():
    assert redact(f"{BEGIN}\n{NOISE}\n(cut)") == f"{BEGIN}\n{MASK}\n(cut)"


def test_only_secret_variables_are_masked_by_value():
    secret = {
        "MY_API_KEY": "open-sesame",
        "PGPASSWORD": "open-sesame-twice",
        "GH_TOKEN": "a\nb" * 4,
    }
    plain = {
        "PWD": "/home/me/project",
        "SSH_AUTH_SOCK": "/run/agent.sock",
        "GIT_AUTHOR_NAME": "Ada Lovelace",
        "TOKEN_FILE": "/run/token.txt",
        "MAX_TOKENS": "100000000",
        "USE_TOKEN": "true",
    }
    redact = Redactor(secret | plain)

    assert redact(" ".join(secret.values())) == f"{MASK} {MASK} {MASK}\n\n\n\n"
    assert redact(json.dumps(list(plain.values()))) == json.dumps(list(plain.values()))


NAMES = {
    "SONAR_PROJECT_KEY": "acme-billing-service",
    "GIT_CONFIG_KEY_0": "credential.helper",
    "TOKEN_ENDPOINT": "https://auth.example.com/oauth2/token",
    "GOOGLE_APPLICATION_CREDENTIALS": "./service-account.json",
}
SECRETS = {
    "DB_PASSWORD": "correct-horse-battery",
    "HEROKU_KEY": "550e8400-e29b-41d4-a716-446655440000",
    "SHOP_KEY": NOISE[:10],
}


@pytest.mark.parametrize(
    "text",
    [
        *NAMES.values(),
        "Fix the refresh token: tests/e2e/test_oauth2.py fails",
        "pytest tests/auth.py::TestToken::test_rs256_jwt_v2x",
        "npm run test:token:e2e-chromium-x64",
        "Merge sk-1234-fix-login-redirect",
        "OPENAI_API_KEY=sk-dummy-key-for-tests-1 pytest",
        f"GH_TOKEN=ghp_{'x' * 36} npm test",
        f"Use AKIA{'IOSFODNN7EXAMPLE'} in the tests",
    ],
)
def test_what_only_resembles_a_key_may_be_asked_for(text):
    Redactor(NAMES).refuse_keys(text)


@pytest.mark.parametrize(
    "text", [*SECRETS.values(), f"token: {NOISE}", *(each + NOISE for each in PREFIXES.split())]
)
def test_a_key_may_not_be_asked_for_though_a_folder_may_be_named_like_one(text):
    with pytest.raises(Refusal):
        Redactor(SECRETS).refuse_keys({"create": {"objective": text}})
    Redactor(SECRETS).refuse_keys({"create": {"cwd": f"/home/me/{text}"}})


FRAGMENTS = [
    BEGIN,
    END,
    NOISE,
    "password",
    "Authorization",
    "Bearer ",
    "://",
    "sk-",
    *"\n:=\"'@ \\",
]


@settings(deadline=None, database=None)
@given(st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=2), max_size=30).map("".join))
def test_line_numbers_are_kept(text):
    assert redact(text).count("\n") == text.count("\n")


@pytest.mark.parametrize(
    ("start", "filler"),
    [
        ("", "eyJ-"),
        ("", "://a:"),
        ("://", "a:"),
        ("", BEGIN),
        (BEGIN, "a" * 31 + " "),
        ("", 'token="'),
        ("token=", "a_"),
        ("token='", "secret "),
        ("password", " "),
        ("sk", "-a"),
    ],
)
def test_hostile_text_does_not_stall_it(start, filler):
    """A pattern that is quadratic would need hours for a megabyte, and meet the test's limit."""
    text = start + filler * (2**20 // len(filler))

    assert redact(f"{text}!\nghp_{NOISE}").endswith(MASK)

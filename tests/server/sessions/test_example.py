import sys

from tests.support.examples import EXAMPLES, assert_supervised


def test_the_python_harness(own_world, shop):
    assert_supervised([sys.executable, EXAMPLES / "harness.py"], own_world, shop)


def test_the_page_on_embedding_shows_the_examples_as_they_are():
    page = (EXAMPLES.parent / "docs/embedding.md").read_text()
    for name in ("harness.py", "harness.cjs"):
        assert (EXAMPLES / name).read_text() in page

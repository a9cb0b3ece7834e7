from tests.support.shop import TESTS
from waypost_server.workspace.cpu_offload import MAX_IN_THREAD_BYTES

SKIPPED = "import pytest\n" + TESTS.replace("def test_ten", "@pytest.mark.skip\ndef test_ten")


def test_bulk_does_not_hide_a_skipped_test(client, shop):
    shop.write({"bulk.py": f"TEXT = '{'x' * MAX_IN_THREAD_BYTES}'\n", "test_prices.py": SKIPPED})
    review = client.call("review/verify", cwd=shop, checks=["true"])
    review = client.call("review/wait", reviewId=review["id"], waitMs=170_000)
    blocking = [(f["rule"], f["path"]) for f in review["findings"] if f["blocking"]]
    assert blocking == [("testDisabled", "test_prices.py")]

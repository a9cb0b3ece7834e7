from tools import generate, schema


def test_generated_files_match_their_source():
    assert generate.drifted() == [], "Run `make generate`."


def test_no_two_types_share_a_name():
    """pydantic would name both by their modules, and those names would then be public."""
    assert [name for name in schema.openrpc()["components"]["schemas"] if "__" in name] == []

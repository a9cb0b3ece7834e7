def test_the_demo_shows_a_hold_and_the_way_home(own_world):
    demo = own_world.cli("demo")

    assert demo.code == 0, demo
    assert "Was this meant for another window?" in demo.out
    assert "The agent now has what you moved here: “Run the migration" in demo.out

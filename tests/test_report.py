from labs.report import shares


def test_time_is_counted_once_for_the_innermost_step():
    spans = [("test", 0, 100), ("site.yml", 10, 70), ("image", 20, 50), ("up", 70, 75), ("first", 0, 4)]
    own = shares([{"what": what, "began": began, "ended": ended} for what, began, ended in spans])
    assert {span["what"]: span["seconds"] for span in own} == {
        "test": 31,
        "first": 4,
        "site.yml": 30,
        "image": 30,
        "up": 5,
    }

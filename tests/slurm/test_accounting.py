from tigon.slurm.accounting import Association, steps

PHYSICS = {"name": "physics", "parent": "root", "shares": 3}
BUILT = [Association("physics", "", "root", "3", True, False), Association("physics", "a", "", "1", True, True)]


def said(accounts, users, present):
    return [step.says for step in steps("c", accounts, users, present)]


def test_nothing_is_done_where_all_is_as_declared():
    assert said([PHYSICS], [{"name": "a", "accounts": ["physics"]}], BUILT) == []


def test_new_users_of_an_account_are_added_in_one_command():
    users = [{"name": name, "accounts": ["physics"]} for name in "abc"]
    assert said([PHYSICS | {"shares": 5}], users, BUILT) == [
        "change the shares of physics from 3 to 5",
        "add b,c to physics",
    ]


def test_a_user_who_moves_gets_the_new_default_before_losing_the_old():
    assert said([PHYSICS], [{"name": "a", "accounts": ["root"]}], BUILT) == [
        "add a to root",
        "make root the default for a",
        "take a out of physics",
    ]


def test_what_an_operator_added_by_hand_stays():
    by_hand = Association("physics", "guest", "", "1", False, True)
    assert said([], [], [*BUILT, by_hand]) == ["take a out of physics"]

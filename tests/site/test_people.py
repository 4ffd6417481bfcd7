import pytest

DIRECTORY = {"uri": "ldaps://ldap.example.org", "base": "dc=example,dc=org"}


@pytest.mark.parametrize("sssd", [{}, {"access_provider": "simple"}, {"simple_deny_groups": "guests"}])
def test_a_directory_that_names_no_group_is_refused(problems, sssd):
    (problem,) = problems(directory=DIRECTORY | {"sssd": sssd})
    assert "cluster_directory.login_groups" in problem
    assert "login_everyone: true" in problem


@pytest.mark.parametrize(
    ("directory", "accounts"),
    [
        ({"login_groups": ["hpc"]}, {}),
        ({"login_everyone": True}, {}),
        ({"sssd": {"access_provider": "ldap"}}, {}),
        ({}, {"chemistry": {"directory_group": "chem"}}),
    ],
)
def test_a_directory_that_says_who_may_log_in_is_accepted(planned, directory, accounts):
    assert planned(directory=DIRECTORY | directory, accounts=accounts).cluster.site.directory


def test_an_account_replaces_only_one_that_has_gone_and_has_no_other_heir(problems):
    found = problems(accounts={"a": {"replaces": ["b", "old"]}, "b": {"replaces": "old"}})
    assert sorted(found) == [
        'cluster_accounts.a.replaces: "b" is still declared',
        'cluster_accounts.a.replaces: "old" is replaced twice',
        'cluster_accounts.b.replaces: "old" is replaced twice',
    ]

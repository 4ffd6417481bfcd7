import pytest

from tigon.base.problems import InvalidInventory
from tigon.images.recipe import recipe


@pytest.fixture
def names(planned, tmp_path):
    def named(**keys):
        made = recipe(planned(**keys).cluster.site, {}, [tmp_path])
        return [made[part]["name"] for part in ("base", "tree", "disk")]

    return named


def test_clusters_that_add_nothing_share_one_image(names):
    assert names() == names(name="other", users={"a": {"uid": 2000}}, secrets={"slurm_key": "k" * 40})


@pytest.mark.parametrize(
    ("image", "renamed"),
    [
        ({"nvidia": True}, [False, False, True]),
        ({"packages": ["tree"]}, [False, True, True]),
        ({"revision": 1}, [True] * 3),
    ],
)
def test_a_change_renames_only_the_parts_that_it_reaches(names, image, renamed):
    assert [old != new for old, new in zip(names(), names(images={"node": image}), strict=True)] == renamed


def test_an_edit_to_a_sites_role_renames_the_image(names, tmp_path):
    (tasks := tmp_path / "mine/tasks").mkdir(parents=True)
    (tasks / "main.yml").write_text("[]")
    before = names(images={"node": {"roles": ["mine"]}})
    (tasks / "main.yml").write_text("- ping:")
    assert names(images={"node": {"roles": ["mine"]}})[1] != before[1]


def test_a_missing_role_is_named(names):
    with pytest.raises(InvalidInventory, match='no role "absent"'):
        names(images={"node": {"roles": ["absent"]}})

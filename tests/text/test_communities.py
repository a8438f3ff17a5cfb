import pytest

from pcl.text.communities import COMMUNITIES, mentioned


@pytest.mark.parametrize("community", COMMUNITIES)
def test_each_community_is_found_by_its_name(community):
    assert mentioned(f"About {community.upper()}.") == [community]


def test_only_whole_words_count():
    assert mentioned("A careless wombat needs a poor emigrant's refuge.") == []
    assert mentioned("A needy woman with disabilities") == ["disabled", "in-need", "women"]

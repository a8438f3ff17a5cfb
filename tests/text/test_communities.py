import pytest

from pcl.text.communities import COMMUNITIES, find_communities


@pytest.mark.parametrize("community", COMMUNITIES)
def test_each_community_is_found_by_its_name(community):
    assert find_communities(f"About {community.upper()}.") == [community]


def test_only_whole_words_count():
    assert find_communities("A careless wombat needs a poor emigrant's refuge.") == []
    assert find_communities("A needy woman with disabilities") == ["disabled", "in-need", "women"]

import pytest

from pcl.records.scores import Highlight
from pcl.text.quotation import is_quoted


@pytest.mark.parametrize(
    ("text", "quoted"),
    [
        ("“We help these poor souls,” she said.", True),
        ('She said: "We help these poor souls."', True),
        ('She said , " We help these poor souls . "', True),
        ("She said ``we help these poor souls'' today.", True),
        ("„Wir helfen“ the poor souls, it said.", False),
        ("« We help these poor souls », she said.", True),
        ("“We help,” she said of the poor souls, “and gladly.”", False),
        ("“We help these poor souls, and will go on.", True),
        ("We help these poor souls,” she went on.", True),
        ('"We help", and the poor souls thank us.', False),
        ('The poor souls got a 32" screen.', False),
        ("‘We don’t judge the refugees’ poor souls,’ she said.", True),
        ("She spoke of 'poor souls' and left.", True),
        ("She spoke of 'these poor souls' as 'friends'.", True),
        ("'Friends' was her word for the poor souls, and 'guests'.", False),
        ("‘We help these poor souls, and will go on.", True),
        ("In the '90s the poor souls slept at the sisters' door.", False),
        ("It's the city's poor souls who can't pay.", False),
        ("The poor so“uls”.", False),
        ("No marks for the poor souls.", False),
    ],
)
def test_whether_the_words_are_somebody_elses(text, quoted):
    start = text.index("poor so")
    assert is_quoted(text, [Highlight(start, start + 10)]) == quoted

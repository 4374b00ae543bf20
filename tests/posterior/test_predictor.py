import pytest

import bayesift as bs


@pytest.mark.parametrize("count", [10**9, 10**10, 10**30])
def test_more_draws_than_memory_holds_are_refused(hald, count):
    post = bs.fit("y ~ .", hald)
    for each in (post, post.highest_model):
        with pytest.raises(bs.InputError, match="count can be at most"):
            each.draws(count)

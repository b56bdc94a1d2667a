from simulations import flags, recommendations


def test_without_drift_an_update_is_rarely_recommended():
    counts = recommendations("no drift")
    assert counts["keep"] + counts["more-data"] >= 95


def test_a_shifted_intercept_gets_an_intercept_update():
    counts = recommendations("intercept off by 0.4")
    assert counts["keep"] + counts["more-data"] <= 5 and counts["intercept"] >= 80


def test_a_reversed_effect_gets_a_refit():
    assert recommendations("one strong effect reversed")["refit"] >= 90


def test_flags_are_rare_by_chance_and_likely_for_twice_the_odds():
    alike, doubled, _ = flags()
    assert (alike["alarm"] + alike["alert"]) / alike.total() <= 0.025 and alike["alarm"] / alike.total() <= 0.001
    assert doubled["alarm"] / doubled.total() >= 0.8

from gauntlet.delivery.reports.timeline import lay_out_timeline

from support.delivery import full_receipt


def test_the_timeline_sets_calls_side_by_side_and_shortens_a_night():
    calls = full_receipt().calls
    next_day = calls[2].model_copy(update={"started": 90_000})
    drawn = lay_out_timeline(full_receipt(calls=[*calls, next_day], ended=90_020))
    assert [[bar.start for bar in lane] for lane in drawn.lanes["coder"]] == [[20, 645], [25]]
    assert drawn.seconds == 665
    assert drawn.shortened

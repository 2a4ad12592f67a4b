from datetime import date

from made_up_visits import TB, ago, visit

from screening import settings
from screening.register import Register, confirmations, follow_up


def result(visit_id, words):
    confirmations.record(Register(), visit_id, TB, words)


def test_who_awaits_a_result():
    visit("audit", ago(50), "no_referral", audited=True)
    visit("recent", ago(2))
    visit("urgent", ago(1), result={"urgent": True})
    result(visit("invalid", ago(9)), "ERROR")
    result(visit("again", ago(400)), "negative")
    visit("again", ago(3))
    visit("then cleared", ago(8))
    visit("then cleared", ago(4), "no_referral")
    visit("tested later", ago(20))
    result(visit("tested later", ago(10)), "positive")
    result(visit("done", ago(9)), "negative")
    visit("cleared", ago(9), "no_referral")
    visit("other task", ago(9), task="pneumonia")
    assert [(one.person, one.why, one.days_waiting, one.so_far) for one in follow_up.awaiting(Register(), TB)] == [
        ("urgent", "urgent", 1, ""),
        ("invalid", "referred", 9, "ERROR"),
        ("then cleared", "referred", 8, ""),
        ("again", "referred", 3, ""),
        ("recent", "referred", 2, ""),
        ("audit", "audit", 50, ""),
    ]


def test_who_is_due_for_recall():
    settings.change(recall_months={TB: 6})
    visit("due", "2023-08-31", "no_referral")
    visit("came back", "2023-01-01", "no_referral")
    visit("came back", "2023-12-01", "no_referral")
    visit("came in vain", "2023-01-02", "no_referral")
    visit("came in vain", "2023-12-01", "cannot_assess")
    visit("since referred", "2023-01-01", "no_referral")
    visit("since referred", "2023-02-01")
    result(visit("tested negative", "2023-01-03"), "negative")
    result(visit("missed", "2023-01-01", "no_referral"), "positive")

    def due(day):
        return [(one.person, one.due) for one in follow_up.due_for_recall(Register(), TB, day)]

    earlier = [("came in vain", "2023-07-02"), ("tested negative", "2023-07-03")]
    assert due(date(2024, 2, 28)) == earlier
    assert due(date(2024, 2, 29)) == [*earlier, ("due", "2024-02-29")]
    settings.change(recall_months={TB: 0})
    assert due(None) == []

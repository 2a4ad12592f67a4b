from dataclasses import replace

from made_up_visits import TB, week

from screening import settings, tasks
from screening.core import language
from screening.core.header import Header
from screening.core.reasons import Code, Reason
from screening.register import Register, confirmations, findings, recording
from screening.reports import programme


def test_the_fullest_report_prints_on_one_page(browser):
    settings.change(clinic="The Northern Province's Mobile Unit for Active Case Finding, Second Van", audit_share=0.5)
    arrived = week(8, 90) + week(9, 100, refer=40, unfamiliar=40, blurred=40)
    arrived += week(10, 1, profile="a-long-name-of-a-profile@" * 3) + week(11, 1, profile="another-long-name@" * 4)
    for n, one in enumerate(arrived):
        header = Header(device=f"A maker's rather long name for its device, {n % 9}", operator=str(n % 9))
        results = one.files[0].results
        if results[TB].cause:
            results = {TB: replace(results[TB], cause=Reason(list(Code)[n % 7]))}
        file = replace(one.files[0], header=header, results=results)
        arrived[n] = replace(one, files=(file,), age=10 * (n % 8) or None, sex=("F", "M", "O", "")[n % 4])
    recorded = recording.record(Register(), arrived, "batch")
    for one in recorded[::3]:
        confirmations.record(Register(), one.id, TB, "positive")
        findings.record(Register(), one.files[0].digest, tasks.load(TB), TB, reader="")
    made = programme.report(Register(), tasks.load(TB))
    assert (len(made.drifts), len(made.by["age"]), len(made.by["sex"]), len(made.by["decision"])) == (3, 8, 4, 4)
    with browser.new_page() as page:
        for code in language.available():
            with language.using(code):
                page.set_content(made.html())
            assert [page.pdf(format=paper).count(b"/Type /Page\n") for paper in ("A4", "Letter")] == [1, 1], code

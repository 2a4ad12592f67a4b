"""Made-up people with known scores, for tests of calibration that need no images."""

import numpy as np
import pandas as pd

from screening import home
from screening.core.results import Result
from screening.core.visits import Visit, VisitFile
from screening.profiles import store
from screening.register import Register, confirmations, recording
from screening.register.confirmations import Confirmation

TB = "tuberculosis"


def screened(count=600, prevalence=0.25, gap=3.0, seed=0, day="2027-01-04"):
    """Registers visits under the released TB profile, which is made active, and returns the truth about them."""
    profile = store.make_active(store.read_profile(home.SHIPPED / "profiles" / "tuberculosis-chest-cnn.json"))
    rng = np.random.default_rng(seed)
    positive = rng.random(count) < prevalence
    probability = 1 / (1 + np.exp(2.8 - 1.3 * rng.normal(size=count) - gap * positive))
    truth = pd.DataFrame(
        {"positive": positive, "probability": probability, "referred": probability >= profile.threshold}
    )
    visits = []
    for number, (score, referred) in enumerate(truth[["probability", "referred"]].values):
        decision, name = "refer" if referred else "no_referral", f"{seed}-{number}"
        result = Result(
            file=name, task=TB, decision=decision, threshold=profile.threshold, profile=profile.label, probability=score
        )
        file = VisitFile(name=name, digest=f"{seed:032}{number:032}", results={TB: result})
        visits.append(Visit(person=f"P{name}", kind="chest", day=day, files=(file,), sex="FM"[number % 2]))
    return truth.set_axis([visit.id for visit in recording.record(Register(), visits, "batch")])


def confirm(truth):
    words = truth.positive.map({True: "positive", False: "negative"})
    confirmations.add(Register(), [Confirmation(int(visit), TB, word, word) for visit, word in words.items()])


def audit(truth, share, seed=100):
    """Draws the audit again from a seed, and says who was picked."""
    picked = pd.Series(np.random.default_rng(seed).random(len(truth)) < share, truth.index)
    with Register().writing() as connection:
        rows = [(share, chosen, visit) for visit, chosen in picked.items()]
        connection.executemany("UPDATE visits SET audit_chance = ?, audited = ? WHERE id = ?", rows)
    return picked

"""Training, sites left out and shipping, on a tiny network and made-up eyes: the sick ones have a large pale patch."""

import dataclasses
import json

import numpy as np
import pandas as pd
import pytest
import timm
from helpers import EYE_FILE
from made_up_sets import DEEPDRID_HEADING, odir_sheet
from PIL import Image, ImageDraw

from benchmark import data, sites
from benchmark.shipping import whole_path
from benchmark.shipping.across_sites import Candidate, profile_across_sites
from benchmark.training import targets
from benchmark.training.loop import trained_on
from benchmark.training.recipes import RETINA, Released
from benchmark.training.settings import labelled
from screening import tasks
from screening.core.results import Result
from screening.models.runtime import Network
from screening.pipeline.gate import Gate, Sight
from screening.profiles.evidence import Population
from screening.profiles.scoring import Head

TASK = "eye-disease"
TINY = dataclasses.replace(
    RETINA,
    name="tiny",
    replaces=Released("retina", ("odir", "deepdrid")),
    preparation=RETINA.preparation.model_copy(update={"size": 64}),
    tasks=(TASK,),
    shares={"odir": 0.5, "deepdrid": 0.5},
    steps=70,
    proxy_steps=2,
    batch=8,
    rate=3e-3,
    backbone="tinynet_e",
    painted=(0.1, 0),
    small=(0, 0),
)


def eye(path, number):
    image = Image.open(EYE_FILE).resize((128, 128))
    image.putpixel((0, 0), (number, len(path.stem), path.stem.count("l")))
    if number % 2:
        ImageDraw.Draw(image).ellipse((45, 45, 85, 85), (255, 255, 200))
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    root = tmp_path_factory.mktemp("sites")
    words = {f"{n}_{side}": ("normal fundus", "drusen")[n % 2] for n in range(36) for side in ("left", "right")}
    for name in words:
        eye(root / "odir" / f"{name}.png", int(name.split("_")[0]))
    odir_sheet(root / "odir", words)
    for n in range(100, 140):
        eye(root / "deepdrid" / f"{n}_l1.png", n)
    rows = [f"{n}_l1,{n},1,{n % 2 * 2},,0,10,8,0" for n in range(100, 140)]
    (root / "deepdrid/labels.csv").write_text("\n".join([DEEPDRID_HEADING, *rows]))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SCREENING_HOME", str(root / "store"))
        create = timm.create_model
        patch.setattr(timm, "create_model", lambda name, **options: create(name, **options | {"pretrained": False}))
        workshop = sites.Workshop(root, root / "work")
        left_out = {site: workshop.left_out(TINY, site) for site in TINY.shares}
        return workshop, left_out, sites.compare(workshop, TINY, left_out)


def test_a_network_learns_what_holds_at_the_site_it_never_saw(trained):
    results = trained[2].set_index("dataset")
    assert results.value["deepdrid"] > 0.9
    assert results.people["deepdrid"] == (data.load(trained[0].root, "deepdrid").split != "test").sum()


def test_a_network_records_that_it_learnt_only_from_the_other_sites_training_part(trained):
    workshop, left_out, _ = trained
    for site, other in (("odir", "deepdrid"), ("deepdrid", "odir")):
        notes = Network(left_out[site].spec.folder / left_out[site].spec.weights).notes
        assert json.loads(notes["sources"]) == [other]
        assert notes["trained_on"] == trained_on(data.load(workshop.root, other).query("split == 'train'"))


@pytest.mark.parametrize("blind_at_a_second_site", [False, True])
def test_a_model_near_chance_at_a_second_site_gives_no_decision(trained, monkeypatch, blind_at_a_second_site):
    monkeypatch.setattr(Gate, "check", lambda *_: Sight(appearance=np.zeros(40), shows=("macula", "disc")))
    workshop, left_out, _ = trained
    scorer = sites.scorer_of(left_out["deepdrid"], TASK)
    blind = dataclasses.replace(scorer, head=Head(weights=(0 * scorer.head.matrix).tolist(), bias=[0, 0, 0]))
    table = labelled(workshop.root, TASK)
    candidate = Candidate(
        scorer=scorer,
        left_out={"deepdrid": blind if blind_at_a_second_site else scorer},
        table=table.assign(split=table.split.replace("train", "validation")),
        home=("odir",),
        population=Population(description="made-up people"),
        limits=(),
    )
    profile = profile_across_sites(candidate)
    assert profile.evidence.needs_local_calibration == blind_at_a_second_site
    counts = {(f.setting, f.positives + f.negatives) for f in profile.evidence.figures}
    people = table[table.split == "test"].groupby("source").person.nunique()
    assert counts == {("home", people["odir"]), ("unseen", people["deepdrid"])}


def test_figures_count_people_by_the_products_rule(dr):
    def result(decision, probability=None):
        return Result(file="", task=dr.task, threshold=0.5, profile="", decision=decision, probability=probability)

    images = [
        ("one sick eye", "left", True, result("refer", 0.9)),
        ("one sick eye", "right", False, result("no_referral", 0.1)),
        ("missed", "left", True, result("no_referral", 0.4)),
        ("stopped", "left", True, result("cannot_assess")),
        ("stopped", "right", False, result("no_referral", 0.1)),
        ("well", "right", False, result("no_referral", 0.2)),
    ]
    found = whole_path.figures(dr, pd.DataFrame(images, columns=["person", "side", "positive", "result"]), "home", "")
    assert (found.positives, found.negatives, found.not_assessed) == (2, 1, 0.25)
    assert (found.sensitivity.value, found.specificity.value) == (0.5, 1)


def test_borrowed_labels_have_their_weights_and_other_findings_teach_nothing():
    table = pd.DataFrame(
        [
            ("sakha", "tuberculosis", None),
            ("nih", "other", "Nodule"),
            ("nih", "other", "Cardiomegaly"),
            ("kermany", "pneumonia", None),
        ],
        columns=["source", "label", "keywords"],
    )
    expected = [[0, 1], [0, 0.7], [0, 0], [0, 0]]
    assert targets.classes(table, tasks.load("tuberculosis")) == pytest.approx(np.array(expected))

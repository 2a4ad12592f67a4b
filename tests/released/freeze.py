"""Writes `store-0.1.0.zip`. It runs against a checkout of commit 36ab325 only: python freeze.py OUT.zip"""
# ruff: noqa: E402, I001

import json
import os
import shutil
import sys
import tempfile
from importlib.resources import files
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from PIL import Image

work = Path(tempfile.mkdtemp())
frozen = work / "frozen"
os.environ["SCREENING_HOME"] = str(work / "elsewhere")

from screening.screener import activate

from screening import Screener, calibrate, home, score_folder
from screening.batch import findings
from screening.profiles import carry, store

EXAMPLES = Path(str(files("screening") / "app" / "examples"))
FILM = Image.open(EXAMPLES / "example-film.jpg").convert("L").resize((480, 512))
EYE = Image.open(EXAMPLES / "example-eye.jpg").resize((512, 512))
MODELS = {task: Screener.open(task) for task in ("tuberculosis", "diabetic-retinopathy", "glaucoma")}


def variation(image, task, number, sick):
    """Of four variations in tone and tilt, the one that the shipped model scores highest, or lowest."""
    rng = np.random.default_rng(number)
    paths = [work / f"variation-{turn}.bmp" for turn in range(4)]
    for path in paths:
        levels = np.asarray(image.rotate(rng.uniform(-4, 4), Image.Resampling.BICUBIC)) / 255
        Image.fromarray((255 * levels ** rng.uniform(0.75, 1.3)).astype(np.uint8)).save(path)
    return Image.open((max if sick else min)(paths, key=lambda path: MODELS[task].score(path).probability)).copy()


def film(number, sick):
    return variation(FILM, "tuberculosis", number, sick)


def retina(number, sick):
    return variation(EYE, "diabetic-retinopathy", number, sick)


def disc(number, sick):
    return variation(EYE, "glaucoma", number, sick)


def site(draw, count=45):
    folder = work / draw.__name__
    for number in range(0 if folder.exists() else 2 * count):
        path = folder / ("positive" if number < count else "negative") / f"{number}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        draw(number, number < count).save(path, compress_level=1)
    return folder


# A user's own encoder, calibrated on one computer and carried to another.
nodes = [
    helper.make_node("AveragePool", ["pixels"], ["coarse"], kernel_shape=[8, 8], strides=[8, 8]),
    helper.make_node("Reshape", ["coarse", "shape"], ["features"]),
]
graph = helper.make_graph(
    nodes,
    "blocks",
    [helper.make_tensor_value_info("pixels", onnx.TensorProto.FLOAT, (1, 1, 64, 64))],
    [helper.make_tensor_value_info("features", onnx.TensorProto.FLOAT, (1, 64))],
    [numpy_helper.from_array(np.array([1, 64]), "shape")],
)
model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
onnx.save(model, home.folder("encoders") / "blocks.onnx")
(home.folder("encoders") / "blocks.toml").write_text(
    '[blocks]\nloader = "onnx"\nlicence = "CC0"\nweights = "blocks.onnx"\n'
    'preparation = { region = "whole", size = 64, mean = [0], std = [1] }\n'
)
store.add(calibrate(site(film), "tuberculosis", model="blocks-probe").profile)
carry.export_model("blocks", work / "stick")

os.environ["SCREENING_HOME"] = str(frozen / "store")
carry.import_model(work / "stick")
(home.folder("tasks") / "shadow.toml").write_text(
    'title = "Shadow"\nkind = "chest"\nclasses = ["clear", "shadow"]\nreferable = ["shadow"]\n'
)
DRAWN = {"tuberculosis": film, "shadow": film, "diabetic-retinopathy": retina, "glaucoma": disc}
for task, draw in DRAWN.items():
    activate(calibrate(site(draw), task).profile)
activate(store.load("pneumonia-chest-cnn"))

pinned = []
choices = [(task, None, draw) for task, draw in DRAWN.items()]
for task, model, draw in [*choices, ("pneumonia", None, film), ("tuberculosis", "blocks-probe", film)]:
    screener = Screener.open(task, model=model)
    for sick in (False, True):
        path = frozen / draw.__name__ / f"{int(sick)}.jpg"
        path.parent.mkdir(exist_ok=True)
        draw(1000, sick).save(path, quality=85)
        os.utime(path, (1_790_000_000, 1_790_000_000))
        pinned.append(screener.score(path).row() | {"file": path.relative_to(frozen).as_posix(), "model": model})
score_folder(frozen / "film", [Screener.open("tuberculosis")], home.folder("results") / "film.csv", people="folder")
findings.record(frozen / "film", "tuberculosis", "0.jpg", "normal", "A-1")
findings.record(frozen / "film", "tuberculosis", "1.jpg", "tuberculosis", "A-2")
(frozen / "pinned.json").write_text(json.dumps(pinned, indent=1))
shutil.make_archive(str(Path(sys.argv[1]).with_suffix("")), "zip", frozen)

"""The publishers' layouts, on made-up files."""

import functools
import hashlib
import http.server
import io
import threading
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pooch
import pytest
from helpers import EYE_FILE, FILM_FILE, dicom, save
from hypothesis import given
from hypothesis import strategies as st
from made_up_sets import DEEPDRID_HEADING, odir_sheet
from PIL import Image

from benchmark import data
from benchmark.data import download
from benchmark.data.parts import parts, without_copies
from screening import ScreeningError


def pictures(folder, *names):
    for name in names:
        save(folder / name, np.random.default_rng(list(name.encode())).integers(256, size=(64, 64), dtype=np.uint8))


def sheet(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pd.DataFrame(columns).to_excel(path, index=False, engine="openpyxl")


def labels(root, name, column="label"):
    table = data.load(root, name)
    return dict(zip([path.stem for path in table.image], table[column].fillna(""), strict=True))


def test_messidor_errata_and_duplicates(tmp_path):
    names = ["20051020_63045_0100_PP.tif", "20051202_54744_0400_PP.tif", "20051202_55582_0400_PP.tif"]
    pictures(tmp_path / "messidor/Base11", *names)
    sheet(tmp_path / "messidor/Base11/Annotation Base11.xlsx", **{"Image name": names, "Retinopathy grade": [3, 2, 2]})
    assert labels(tmp_path, "messidor") == {"20051020_63045_0100_PP": "none", "20051202_54744_0400_PP": "moderate"}


def test_refuge(tmp_path):
    folder = tmp_path / "refuge"
    pictures(
        folder,
        "Training400/Glaucoma/g0001.jpg",
        "Training400/Non-Glaucoma/n0001.jpg",
        "V/V/V0001.jpg",
        "Test400/T0001.jpg",
        "GT/T0001.bmp",
    )
    sheet(folder / "GT/Fovea_locations.xlsx", **{"ImgName": ["V0001.jpg"], "Glaucoma Label": [0]})
    sheet(folder / "GT/Glaucoma_label_and_Fovea_location.xlsx", **{"ImgName": ["T0001.jpg"], "Label(Glaucoma=1)": [1]})
    assert labels(tmp_path, "refuge") == {
        "g0001": "glaucoma",
        "n0001": "normal",
        "V0001": "normal",
        "T0001": "glaucoma",
    }


def test_odir_labels_each_eye_by_its_own_keywords(tmp_path):
    pictures(tmp_path / "odir/ODIR-5K_Training_Dataset", "1_left.jpg", "1_right.jpg")
    columns = {
        "ID": [1],
        "Left-Fundus": ["1_left.jpg"],
        "Right-Fundus": ["1_right.jpg"],
        "Left-Diagnostic Keywords": ["lens dust\uff0cnormal fundus"],
    }
    sheet(
        tmp_path / "odir/ODIR-5K_Training_Annotations(Updated)_V2.xlsx",
        **columns,
        **{"Right-Diagnostic Keywords": ["severe proliferative diabetic retinopathy"]},
    )
    assert labels(tmp_path, "odir", "grade") == {"1_left": "none", "1_right": "proliferative"}


def test_shenzhen_and_rsna(tmp_path):
    pictures(
        tmp_path / "shenzhen/ChinaSet_AllFiles",
        "CXR_png/CHNCXR_0001_0.png",
        "CXR_png/CHNCXR_0327_1.png",
        "Annotations/CHNCXR_0327_1_x.png",
    )
    assert labels(tmp_path, "shenzhen") == {"CHNCXR_0001_0": "normal", "CHNCXR_0327_1": "tuberculosis"}
    dicom(tmp_path / "rsna/stage_2_train_images/a.dcm", ViewPosition="AP")
    (tmp_path / "rsna/stage_2_detailed_class_info.csv").write_text("patientId,class\na,Lung Opacity\na,Lung Opacity\n")
    assert data.load(tmp_path, "rsna")[["label", "view"]].values.tolist() == [["pneumonia", "AP"]]


def test_a_missing_set_says_where_to_get_it(tmp_path):
    with pytest.raises(ScreeningError, match=r"adcis\.net.*unpack it in"):
        data.load(tmp_path, "messidor")


def test_a_download_is_checked(tmp_path, monkeypatch):
    np.savez(
        tmp_path / "pneumoniamnist.npz",
        **{
            f"{part}_{what}": np.zeros(shape, np.uint8)
            for part in ("train", "val", "test")
            for what, shape in (("images", (1952, 2, 2)), ("labels", (1952, 1)))
        },
    )
    with http.server.HTTPServer(
        ("127.0.0.1", 0), functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/pneumoniamnist.npz"
        monkeypatch.setitem(download.ARCHIVES, "pneumoniamnist", (url, "md5:" + "0" * 32))
        with pytest.raises(ScreeningError, match="does not match"):
            download.download("pneumoniamnist", tmp_path / "data")
        monkeypatch.setitem(
            download.ARCHIVES,
            "pneumoniamnist",
            (url, "md5:" + hashlib.md5((tmp_path / "pneumoniamnist.npz").read_bytes()).hexdigest()),
        )
        download.download("pneumoniamnist", tmp_path / "data")
        server.shutdown()
    assert len(data.load(tmp_path / "data", "pneumoniamnist")) == 5856


def test_an_error_page_is_not_kept_as_the_archive(tmp_path, monkeypatch):
    answers = [b"<html>Try later</html>", archive_of("CXR_png/CHNCXR_0001_0.png")]
    monkeypatch.setattr(pooch, "HTTPDownloader", lambda **_: lambda _, file, __: Path(file).write_bytes(answers.pop(0)))
    monkeypatch.setitem(download._COUNTS, "shenzhen", 1)
    with pytest.raises(ScreeningError, match="something other than the whole archive"):
        download.download("shenzhen", tmp_path)
    download.download("shenzhen", tmp_path)
    assert labels(tmp_path, "shenzhen") == {"CHNCXR_0001_0": "normal"}


def archive_of(name):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(name, b"")
    return file.getvalue()


@given(st.lists(st.text(), min_size=1), st.lists(st.text()))
def test_nobody_moves_when_a_set_grows(people, newcomers):
    grown = parts(pd.Series(newcomers + people))
    assert grown[len(newcomers) :].tolist() == parts(pd.Series(people)).tolist()


def test_the_parts_have_their_shares_and_are_fixed_for_good():
    dealt = parts(pd.Series(map(str, range(4000))))
    assert dealt.value_counts(normalize=True).to_dict() == pytest.approx(
        {"train": 0.65, "validation": 0.15, "test": 0.2}, abs=0.02
    )
    assert "".join(part[1] for part in dealt[:12]) == "rrrrerrrrrra"


def test_a_recompressed_copy_of_a_test_image_is_not_trained_on(tmp_path):
    film = Image.open(FILM_FILE)
    film.save(tmp_path / "test.png")
    film.resize((300, 300)).point(lambda value: value * 0.8).save(tmp_path / "copy.jpg", quality=70)
    Image.open(EYE_FILE).save(tmp_path / "other.png")
    files = [tmp_path / name for name in ("copy.jpg", "other.png", "test.png")]
    table = pd.DataFrame({"image": files, "label": "normal", "split": ["train", "train", "test"]})
    assert without_copies(table).image.tolist() == files[1:]


def test_kermany_leaves_out_the_oct_scans(tmp_path):
    films = ["chest_xray/train/NORMAL/NORMAL-1-0001.jpeg", "chest_xray/train/PNEUMONIA/VIRUS-2-0001.jpeg"]
    pictures(tmp_path / "kermany/CellData", *films, "OCT/train/NORMAL/NORMAL-3-1.jpeg", "OCT/train/CNV/CNV-4-1.jpeg")
    assert labels(tmp_path, "kermany") == {"NORMAL-1-0001": "normal", "VIRUS-2-0001": "pneumonia"}


def test_refuge_takes_the_photograph_and_not_its_illustration(tmp_path):
    pictures(tmp_path / "refuge", "A/Glaucoma/g0001.jpg", "B/Disc_Cup_Fovea_Illustration/g0001.jpg")
    assert data.load(tmp_path, "refuge").image.tolist() == [tmp_path / "refuge/A/Glaucoma/g0001.jpg"]


def test_kaggles_odir_comes_from_one_folder_and_other_diseases_are_negatives(tmp_path):
    words = {"1_left": "cataract", "1_right": "suspected glaucoma", "2_left": "laser spot", "2_right": "glaucoma"}
    pictures(tmp_path / "odir/ODIR-5K/Training Images", *(f"{name}.jpg" for name in words))
    pictures(tmp_path / "odir/preprocessed_images", "1_left.jpg")
    odir_sheet(tmp_path / "odir", words)
    assert {path.parent.name for path in data.load(tmp_path, "odir").image} == {"Training Images"}
    assert list(labels(tmp_path, "odir", "grade").values()) == ["none", "none", "", "none"]
    assert list(labels(tmp_path, "odir", "glaucoma").values()) == ["normal", "", "normal", "glaucoma"]


def test_deepdrid_takes_the_side_and_grade_from_the_filled_column(tmp_path):
    pictures(tmp_path / "deepdrid/7", "7_l1.jpg", "7_l3.jpg")
    (tmp_path / "deepdrid/labels.csv").write_text(f"{DEEPDRID_HEADING}\n7_l1,7,1,0,,3,10,8,0\n7_l3,7,0,,3,3,4,6,1\n")
    assert data.load(tmp_path, "deepdrid")[["side", "label", "clarity"]].values.tolist() == [
        ["left", "none", 10],
        ["right", "severe", 4],
    ]


def test_nih_gathers_a_films_boxes_and_a_persons_films(tmp_path):
    pictures(tmp_path / "nih", "01_000.png", "01_001.png")
    (tmp_path / "nih/labels.csv").write_text(
        "filename,label,view,xmin,ymin,xmax,ymax\n"
        "01_000.jpg,Mass,PA,0,0.2,0.3,0.4\n01_000.jpg,Infiltrate,PA,0.5,0.6,0.7,0.8\n01_001.jpg,No Finding,AP,,,,\n"
    )
    assert data.load(tmp_path, "nih")[["person", "label", "boxes"]].values.tolist() == [
        ["nih/01", "pneumonia", {"Mass": (0, 0.2, 0.3, 0.4), "Infiltrate": (0.5, 0.6, 0.7, 0.8)}],
        ["nih/01", "normal", {}],
    ]


def test_a_reading_of_the_right_lung_is_on_the_films_left(tmp_path):
    pictures(tmp_path / "shenzhen", "CXR_png/CHNCXR_1_1.png", "CXR_png/CHNCXR_2_1.png")
    (tmp_path / "shenzhen/readings.csv").write_text(
        "study_id,findings\nCHNCXR_1_1.png,PTB in the right upper field\nCHNCXR_2_1.png,bilateral PTB\n"
    )
    assert data.load(tmp_path, "shenzhen").boxes.tolist() == [{"Reading": (0, 0, 0.52, 0.5)}, {}]


def test_sakhas_washed_out_folder_is_never_reported_on(tmp_path):
    pictures(tmp_path / "sakha", "train/tb/a.jpg", *(f"test/healthy/{number}.jpg" for number in range(9)))
    washed_out = data.load(tmp_path, "sakha").query("label == 'normal'")
    assert (set(washed_out.split), set(washed_out.fair)) == ({"train"}, {False})

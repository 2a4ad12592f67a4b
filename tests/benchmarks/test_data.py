"""The publishers' layouts, on made-up files."""

import functools
import hashlib
import http.server
import threading

import numpy as np
import pandas as pd
import pytest
from helpers import dicom, save

from benchmark import data
from benchmark.data import download
from screening import ScreeningError


def pictures(folder, *names):
    for name in names:
        save(folder / name, np.frombuffer(hashlib.sha256(name.encode()).digest(), np.uint8).reshape(4, 8))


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

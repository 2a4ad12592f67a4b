import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import screening
from screening.pipeline.screener import Screener
from screening.profiles import store

settings.register_profile(
    "quick", derandomize=True, max_examples=30, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def own_store(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("home") / "store"
    monkeypatch.setenv("SCREENING_HOME", str(folder))
    monkeypatch.delenv("SCREENING_COMMAND", raising=False)  # run.py sets it
    return folder


@pytest.fixture(scope="session")
def data():
    if not (folder := os.environ.get("SCREENING_DATA")):
        pytest.skip("SCREENING_DATA does not name a folder of data sets")
    return Path(folder)


@pytest.fixture(scope="session")
def tb():
    return Screener(store.read_profile(screening.home.SHIPPED / "profiles" / "tuberculosis-chest-cnn.json"))


@pytest.fixture(scope="session")
def dr():
    return Screener(store.read_profile(screening.home.SHIPPED / "profiles" / "diabetic-retinopathy-retina-cnn.json"))

import numpy as np
import pytest
from helpers import FILM_FILE, dicom

from screening import home
from screening.pipeline import scan
from screening.pipeline.features import CachedScan, FeatureCache
from screening.pipeline.scan import Scan


def test_a_cached_scan_gives_the_same_result_and_decodes_nothing(tb, tmp_path, monkeypatch):
    files = [FILM_FILE, dicom(tmp_path / "ct", Modality="CT"), dicom(tmp_path / "child", PatientAge="004Y")]
    expected = [tb.score(file) for file in files]
    assert [result.probability is None for result in expected] == [False, True, True]
    for _ in range(2):
        with FeatureCache() as cache:
            assert [tb.score(CachedScan(Scan.of(file), cache)) for file in files] == expected
        monkeypatch.setattr(scan, "read", lambda file: pytest.fail("decoded again"))


def test_a_forgotten_image_leaves_no_trace():
    secret = np.random.default_rng(0).bytes(64)
    with FeatureCache() as cache:
        cache.put("erased", "key", secret)
        cache.put("kept", "key", b"value")
        cache.forget(["erased"])
        assert (cache.get("erased", "key"), cache.get("kept", "key")) == (None, b"value")
        assert not any(secret in path.read_bytes() for path in home.folder("cache").iterdir())


def test_a_damaged_cache_starts_again():
    (home.folder("cache") / "features.db").write_bytes(b"not a database" * 100)
    with FeatureCache() as cache:
        cache.put("image", "key", b"value")
        assert cache.get("image", "key") == b"value"

import shutil

import pytest
from helpers import made_up_site

from screening.profiles import store


@pytest.fixture(scope="session")
def _made_up(tmp_path_factory):
    return made_up_site(tmp_path_factory.mktemp("site"), 32), tmp_path_factory.mktemp("features")


@pytest.fixture
def site(_made_up, tmp_path, own_store, dr):
    """A folder of 32 positive and 32 negative eyes under the released profile. The tests share their features."""
    folder, features = _made_up
    store.make_active(dr.profile)
    (own_store / "cache").symlink_to(features)
    return shutil.copytree(folder, tmp_path / "site")

import shutil

import pytest

from servers import Server
from stormrec import Recommender
from stormrec.demo import Shop


@pytest.fixture(scope="session")
def shop_store(tmp_path_factory):
    path, shop = tmp_path_factory.mktemp("shop") / "shop.db", Shop(users=200, items=120)
    with Recommender(path, {}) as recommender:
        recommender.update_items(shop.catalogue)
        recommender.ingest(shop.events(6000))
    return path


@pytest.fixture(scope="module")
def store(shop_store, tmp_path_factory):
    """A module's own copy."""
    return shutil.copy(shop_store, tmp_path_factory.mktemp("store") / "shop.db")


@pytest.fixture(scope="module")
def server(store):
    with Server("serve", "--db", store) as server:
        yield server
        assert "Traceback" not in server.log

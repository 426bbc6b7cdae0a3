import hashlib
import io
import sys

import pytest

import oars
from _oars.hub import repositories
from tests.utils.serving import server, zipped  # noqa: F401

# ruff: noqa: F811

HUBCONF = '''
dependencies = ["math"]
def _hidden(): ...
def net(width=1):
    """A net."""
    from beside_hubconf import FACTOR
    return width * FACTOR
'''


@pytest.fixture
def hosts(server, monkeypatch):
    for source, (address, branch) in repositories._HOSTS.items():
        local = server.url + address.removeprefix("https://")
        monkeypatch.setitem(repositories._HOSTS, source, (local, branch))
    return server.files


def test_a_local_repository(tmp_path):
    (tmp_path / "hubconf.py").write_text(HUBCONF)
    (tmp_path / "beside_hubconf.py").write_text("FACTOR = 3")
    before = list(sys.path)
    assert oars.hub.list(tmp_path, "local") == ["net"]
    assert oars.hub.help(tmp_path, "net", "local") == "A net."
    assert oars.hub.load(str(tmp_path), "net", source="local", width=2) == 6
    assert sys.path == before and "hubconf" not in sys.modules


@pytest.mark.parametrize(
    ("text", "cause"),
    [("", "no entry point"), ("import absent_", "absent_"), ("dependencies=['absent_']", "needs")],
)
def test_a_faulty_repository(tmp_path, text, cause):
    (tmp_path / "hubconf.py").write_text(text)
    with pytest.raises(RuntimeError, match=rf"hub\.load: .*{cause}"):
        oars.hub.load(tmp_path, "net", "local")


@pytest.mark.parametrize(
    ("source", "repo", "path", "folder"),
    [
        ("github", "me/zoo", "github.com/me/zoo/archive/main.zip", "me_zoo_main"),
        ("gitee", "me/zoo:v/1", "gitee.com/me/zoo/repository/archive/v/1.zip", "me_zoo_v_1"),
    ],
)
def test_a_repository_is_kept_until_a_whole_one_replaces_it(
    hosts, tmp_path, source, repo, path, folder
):
    with pytest.raises(RuntimeError, match=rf"hub\.list: .*put the repository at .*{folder}"):
        oars.hub.list(repo, source)
    hosts[path] = zipped({"zoo-1/hubconf.py": "old = int"})
    assert oars.hub.list(repo, source) == ["old"]
    new = zipped({"zoo-2/hubconf.py": "new = int"})
    for faulty in (new[:-30], zipped({"../hubconf.py": ""})):
        hosts[path] = faulty
        with pytest.raises(ValueError, match=r"hub\.list: "):
            oars.hub.list(repo, source, force_reload=True)
    hosts[path] = new
    assert [oars.hub.list(repo, source, again) for again in (False, True)] == [["old"], ["new"]]
    assert [each.name for each in (tmp_path / "hub").iterdir()] == [folder]


@pytest.fixture
def checkpoint(tmp_path, monkeypatch):
    monkeypatch.setenv("PADDLE_HOME", str(tmp_path))
    oars.save({"w": oars.to_tensor([2.0])}, file := io.BytesIO())
    return file.getvalue()


def test_a_checkpoint_is_downloaded_once(server, tmp_path, checkpoint):
    name = f"net-{hashlib.sha256(checkpoint).hexdigest()[:8]}.pdparams"
    server.files |= {f"{name}?key=1": checkpoint, "a.zip": zipped({"inner": checkpoint})}
    for check in (True, hashlib.md5(checkpoint).hexdigest()):
        state = oars.hub.load_state_dict_from_url(
            f"{server.url}{name}?key=1", None, check, None, "cpu"
        )
        assert isinstance(state["w"], oars.Tensor) and state["w"].tolist() == [2]
    assert len(server.requests) == 1 and (tmp_path / "hub" / "checkpoints" / name).exists()
    state = oars.hub.load_state_dict_from_url(server.url + "a.zip", tmp_path, False, "b", "numpy")
    assert state["w"].dtype == "float32" and (tmp_path / "b").exists()


def test_a_wrong_checkpoint_does_not_stay_in_the_cache(server, tmp_path, checkpoint):
    server.files |= {"net-00000000.pdparams": checkpoint, "net": b"<html>Sign in</html>"}
    with pytest.raises(RuntimeError, match="SHA-256"):
        oars.hub.load_state_dict_from_url(server.url + "net-00000000.pdparams", check_hash=True)
    with pytest.raises(ValueError, match="no checkpoint"):
        oars.hub.load_state_dict_from_url(server.url + "net")
    assert not list((tmp_path / "hub" / "checkpoints").iterdir())

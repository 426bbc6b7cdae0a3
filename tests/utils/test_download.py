import hashlib
import socket
from pathlib import Path

import pytest
from oars.utils.download import _get_unique_endpoints, get_path_from_url, get_weights_path_from_url

import oars
from tests.utils.serving import server, tarred, zipped  # noqa: F401

# ruff: noqa: F811

MD5 = hashlib.md5(b"weights").hexdigest()


def test_a_file_is_downloaded_once_with_a_progress_bar(server, tmp_path, capsys):
    server.files["net.pdparams"] = b"weights"
    for _ in range(2):
        path = get_weights_path_from_url(server.url + "net.pdparams", MD5)
    assert path == str(tmp_path / "weights" / "net.pdparams")
    assert Path(path).read_bytes() == b"weights"
    assert len(server.requests) == 1
    assert "100%" in capsys.readouterr().err


def test_a_cached_file_with_another_sum_is_replaced(server, tmp_path):
    server.files["a%20b"] = b"weights"
    (tmp_path / "a b").write_bytes(b"stale")
    assert Path(get_path_from_url(server.url + "a b", tmp_path, MD5)).read_bytes() == b"weights"


@pytest.mark.parametrize(
    ("body", "withheld", "cause"), [(None, 0, "404"), (b"other", 0, "MD5"), (b"we", 5, "2 of 7")]
)
def test_a_failed_download_says_why_and_loses_nothing(server, tmp_path, body, withheld, cause):
    server.files["net"], server.withheld = body, withheld
    (tmp_path / "net").write_bytes(b"mine")
    with pytest.raises(RuntimeError, match=f"get_path_from_url: .*{cause}.*put the file at"):
        get_path_from_url(server.url + "net", tmp_path, MD5)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"mine"]


def test_offline_the_error_says_where_the_file_belongs(server, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/data%2Fa.gz"
        with pytest.raises(RuntimeError, match="could not download") as caught:
            oars.dataset.common.download(url, "set", MD5)
        (path := tmp_path / "dataset" / "set" / "data%2Fa.gz").parent.mkdir(parents=True)
        assert str(caught.value).endswith(f"put the file at {path}")
        path.write_bytes(b"weights")
        assert oars.dataset.common.download(url, "set", MD5) == str(path)


def test_only_web_addresses_are_opened(tmp_path):
    with pytest.raises(ValueError, match="http or https"):
        get_path_from_url((tmp_path / "secret").as_uri(), tmp_path)


@pytest.mark.parametrize("pack", [tarred, zipped])
@pytest.mark.parametrize(
    ("names", "result", "inside"),
    [(["one"], "one", "one"), (["d/a", "d/e/b"], "d", "d/e/b"), (["a", "b"], "pack", "pack/b")],
)
def test_an_archive_is_unpacked_where_paddle_puts_it(server, tmp_path, pack, names, result, inside):
    server.files["pack.bin"] = pack(dict.fromkeys(names, b"content"))
    for _ in range(2):
        assert get_path_from_url(server.url + "pack.bin", tmp_path) == str(tmp_path / result)
        assert (tmp_path / inside).read_bytes() == b"content"
    assert {path.name for path in tmp_path.iterdir()} == {"pack.bin", result}


@pytest.mark.parametrize("pack", [tarred, zipped])
def test_an_archive_cannot_name_a_path_outside_its_folder(server, tmp_path, pack):
    for number, name in enumerate(["../../../escaped", str(tmp_path / "escaped")]):
        server.files[f"{number}.bin"] = pack({"fine": b"", name: b""})
        with pytest.raises(ValueError, match="outside its folder"):
            get_path_from_url(f"{server.url}{number}.bin", tmp_path / "cache")
    assert {path.name for path in tmp_path.rglob("*")} == {"cache", "0.bin", "1.bin"}


def test_an_archive_cannot_write_through_a_link(server, tmp_path):
    server.files["a.tgz"] = tarred({"link": str(tmp_path), "link/file": b""})
    with pytest.warns(UserWarning, match="left out 1"):
        get_path_from_url(server.url + "a.tgz", tmp_path / "cache")
    assert [path.name for path in tmp_path.iterdir()] == ["cache"]


def test_one_endpoint_stands_for_each_host():
    assert _get_unique_endpoints(["b:2", "a:9", "b:1"]) == {"a:9", "b:1"}

import sys
from pathlib import Path

import pytest
from oars.distributed.fleet.utils import HDFSClient, LocalFS, fs

# Stands in for `hadoop fs`, on this machine's files.
HADOOP = r"""
command=$3; shift 3
if [ -e "$(dirname "$0")/outage" ]; then echo "${command#-}: no route" >&2; exit 1; fi
case $command in
-test) test "$@" ;;
-mkdir) mkdir "$@" ;;
-rm) rm "$@" ;;
-mv) mv "$@" ;;
-cat) cat "$@" ;;
-touchz) touch "$@" ;;
-put) cp -R "$@" ;;
-get) case $1 in */\*) cp -R "${1%\*}." "$2" ;; *) cp "$@" ;; esac ;;
-ls) echo "Found some items"
    for x in "$1"/*; do
        if [ -d "$x" ]; then echo "drwxr-xr-x   - a b     0 2020-01-02 03:04 $x"
        elif [ -f "$x" ]; then echo "-rw-r--r--   3 a b $(wc -c <"$x") 2020-01-02 03:04 $x"; fi
    done ;;
esac
"""
ODD = "-a b; touch $(echo c)"


@pytest.fixture
def hdfs(tmp_path, monkeypatch):
    if sys.platform == "win32":
        pytest.skip("the stand-in is a shell script")
    (program := tmp_path / "hadoop" / "bin" / "hadoop").parent.mkdir(parents=True)
    program.write_text(f"#!/bin/sh\n{HADOOP}")
    program.chmod(0o755)
    (tmp_path / "files").mkdir()
    monkeypatch.chdir(tmp_path / "files")
    return HDFSClient(str(tmp_path / "hadoop"), {"hadoop.job.ugi": "a, b"}, 20, 1)


@pytest.mark.parametrize("is_local", [True, False])
def test_both_have_the_same_methods(is_local, hdfs):
    files = LocalFS() if is_local else hdfs
    files.mkdirs("folder/inner")
    files.touch(ODD)
    assert files.ls_dir(".") == (["folder"], [ODD]) and files.ls_dir("none") == ([], [])
    assert files.is_file(ODD) and not files.is_dir(ODD) and files.list_dirs("folder") == ["inner"]
    with pytest.raises(fs.FSFileExistsError):
        files.touch(ODD, exist_ok=False)
    with pytest.raises(fs.FSFileExistsError):
        files.mv(ODD, "folder")
    with pytest.raises(fs.FSFileNotExistsError):
        files.mv("none", "folder", overwrite=True)
    with pytest.raises(fs.FSFileExistsError, match="would delete folder/inner"):
        files.mv("folder/inner", "folder", overwrite=True)
    assert files.is_dir("folder/inner")
    files.mv(ODD, "folder", overwrite=True)
    assert files.ls_dir(".") == ([], ["folder"])
    for _ in range(2):
        files.delete("folder")
    assert not files.is_exist("folder")


def test_files_go_to_hadoop_and_back(hdfs):
    Path("here").mkdir()
    Path("here", ODD).write_text("one\ntwo\n")
    hdfs.upload("here", "there")
    assert hdfs.cat(f"there/{ODD}") == "one\ntwo"
    assert hdfs.list_files_info(["there"]) == [{"path": f"there/{ODD}", "size": 8}]
    hdfs.upload_dir("here/", "there", overwrite=True)
    hdfs.download("there", "back")
    assert Path("back", ODD).read_text() == Path("back/here", ODD).read_text() == "one\ntwo\n"
    with pytest.raises(fs.FSFileNotExistsError):
        hdfs.upload("none", "there", overwrite=True)
    with pytest.raises(fs.FSFileNotExistsError, match="No such file"):
        hdfs.rename("none", "there")
    assert hdfs.list_dirs("there") == ["here"]


def test_an_outage_does_not_pass_for_a_missing_file(hdfs):
    Path("../hadoop/bin/outage").touch()
    with pytest.raises(fs.FSTimeOut, match="no route"):
        hdfs.is_exist("there")
    with pytest.raises(fs.ExecuteError, match="cannot run"):
        HDFSClient("none", None).is_exist("there")

from PyInstaller.utils.hooks import collect_data_files, collect_submodules

hiddenimports = ["oars", *collect_submodules("_oars", lambda name: "pyinstaller" not in name)]
datas = collect_data_files("_oars", excludes=["**/*.pyi", "compat/pyinstaller"])

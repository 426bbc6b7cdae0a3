import oars


def test_what_is_rewritten_can_be_shown(tmp_path, capsys):
    def magnitude(x):
        return x if x > 0 else -x

    try:
        oars.jit.set_verbosity(1)
        oars.jit.set_code_level(also_to_stdout=True)
        oars.jit.save(magnitude, tmp_path / "model", [oars.static.InputSpec([])])
    finally:
        oars.jit.set_verbosity(0)
        oars.jit.set_code_level(0)
    out, err = capsys.readouterr()
    assert err.startswith("rewriting ") and err.endswith(out)
    assert "magnitude\ndef " in out

"""The aarch64 wheel folder, on Debian's arm64 Python."""


def test_it_installs_offline_and_serves_a_visit(new_board, wheels_for, bundles):
    board = new_board("aarch64")
    assert board.run("uname", "-m").out == "aarch64\n"
    assert not list(board.root.glob("usr/lib/python3*/ensurepip"))
    outcome = board.install(wheels_for("aarch64"), bundles / "n01")
    assert outcome.out.startswith("installed: node"), outcome.err
    with board.serving():
        assert board.visit(bundles, seq=1) == [1, 0]

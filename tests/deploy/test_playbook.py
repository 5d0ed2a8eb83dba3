"""The real playbook and inventory, with a program that enters a scratch board in place of ssh."""

import os
import re
import shlex
import sys
from pathlib import Path

import pytest

from tests.deploy.prepare import PROJECT
from tests.programs import finish


@pytest.mark.system
def test_it_installs_and_then_changes_nothing(new_board, wheels, bundles, tmp_path):
    board = new_board()
    ssh = tmp_path / "ssh"
    ssh.write_text(f'#!/bin/sh\nfor last; do :; done\nexec {shlex.join(board.prefix)} /bin/sh -c "$last"\n')
    ssh.chmod(0o755)
    settings = {
        "ANSIBLE_HOME": str(tmp_path / "ansible"),
        "ANSIBLE_SSH_EXECUTABLE": str(ssh),
        "ANSIBLE_SSH_TRANSFER_METHOD": "piped",
        "ANSIBLE_NOCOLOR": "1",
        "LC_ALL": "C.UTF-8",
    }
    secret = (bundles / "n02/secret.key").read_text().strip()

    def push():
        command = [Path(sys.executable).with_name("ansible-playbook"), PROJECT / "deploy/playbook.yml"]
        command += [
            "-i",
            bundles / "hosts.json",
            "-u",
            "root",
            "--limit",
            "n02",
            "-e",
            f"wheels={wheels}.tar",
        ]
        outcome = finish(*command, "-vvv", "--diff", env={**os.environ, **settings}, input="")
        assert outcome.status == 0, outcome.out + outcome.err
        assert secret not in outcome.out + outcome.err
        return int(re.search(r"n02 +: ok=6 +changed=(\d+)", outcome.out)[1])

    assert push() == 5
    assert (board.root / "etc/waycairn/secret.key").read_text().strip() == secret
    assert (board.root / "var/cache/waycairn").stat().st_mode & 0o777 == 0o700
    before = board.snapshot()
    assert push() == 0
    assert board.snapshot() == before

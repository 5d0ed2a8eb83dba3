"""The operator's side of docs/reference/boards.md: real ssh, scp and Ansible, run inside a container's network."""

import os
import re
import subprocess
import sys
from pathlib import Path

from tests.deploy.board import need
from tests.deploy.prepare import PROJECT
from tests.programs import finish

PASSWORD = "only for sudo"


class Laptop:
    def __init__(self, folder):
        need("ssh", "scp", "ssh-keygen")
        self._folder, self._config = folder, folder / "ssh_config"
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / "key"], check=True)
        self._config.write_text(
            f"HostName 127.0.0.1\nIdentityFile {folder}/key\nIdentityAgent none\n"
            f"UserKnownHostsFile {folder}/known_hosts\n"
        )

    def flash(self, board):
        """What Raspberry Pi Imager sets up: a user with our key, whose sudo wants a password."""
        board.output("useradd", "--create-home", "--groups=sudo", "pi")
        board.output("chpasswd", input=f"pi:{PASSWORD}\n")
        authorize = ["runuser", "pi", "-c", "mkdir ~/.ssh && cat >~/.ssh/authorized_keys"]
        board.output(*authorize, input=(self._folder / "key.pub").read_text())
        assert "password is required" in board.run("runuser", "pi", "-c", "sudo -n true").err

    def play(self, board, wheels, bundles):
        """The number of tasks that changed something."""
        command = [Path(sys.executable).with_name("ansible-playbook"), "-i", bundles / "hosts.json"]
        command += ["-u", "pi", "-K", PROJECT / "deploy/playbook.yml"]
        command += ["--limit", board.name, "-e", f"wheels={wheels}.tar"]
        settings = {
            "ANSIBLE_HOME": str(self._folder / "ansible"),
            "ANSIBLE_SSH_ARGS": f"-F {self._config}",
            "ANSIBLE_NOCOLOR": "1",
            "LC_ALL": "C.UTF-8",
        }
        # Without a terminal, -K reads the password from standard input.
        typing = {"input": f"{PASSWORD}\n", "start_new_session": True}
        outcome = finish(*board.network, *command, env={**os.environ, **settings}, **typing)
        assert outcome.status == 0, outcome.out + outcome.err
        return int(re.search(r" changed=(\d+)", outcome.out)[1])

    def install_by_hand(self, board, wheels, bundle):
        """What the installer printed. On a terminal that includes its errors."""
        options = ["-F", self._config, "-o", "StrictHostKeyChecking=accept-new"]
        host = f"pi@{board.name}.local"
        outcome = finish(*board.network, "scp", *options, "-rp", wheels, bundle, f"{host}:")
        assert outcome.status == 0, outcome.err
        install = f"sudo python3 {wheels.name}/install.py {bundle.name} && rm -r {wheels.name} {bundle.name}"
        command = [*board.network, "timeout", "90", "ssh", *options, "-tt", host, install]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as ssh:
            prompt = "[sudo] password for pi: "
            assert ssh.stdout.read(len(prompt)) == prompt
            print(PASSWORD, file=ssh.stdin, flush=True)
            return ssh.stdout.read().strip()

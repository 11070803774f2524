"""Follows a Dockerfile without Docker: a folder stands for the image's root, and paths are moved into it."""

import os
import re
import shlex
import shutil
import stat
import subprocess

import orjson

from tests.support.commands import Worker
from tests.support.deployment import ROOT, unprivileged

_PATHS = re.compile(r"(?<![\w/.])/(?=(?:src|opt|bundles|data)\b)")


def set_writable(folder, writable):
    for path in [folder, *folder.rglob("*")]:
        if not path.is_symlink():
            mode = path.stat().st_mode
            path.chmod(mode | stat.S_IWUSR if writable else mode & ~0o222)


class Image:
    """`python` stands for the base image's. An instruction that is not known here is an error."""

    def __init__(self, dockerfile, folder, python):
        self.folder, self.root, self.python = folder, folder / "root", python
        self.started = 0
        for line in dockerfile.read_text().replace("\\\n", " ").splitlines():
            if line.strip() and not line.startswith("#"):
                instruction, argument = line.split(maxsplit=1)
                getattr(self, f"_{instruction.lower()}")(self.inside(argument))
        set_writable(self.root / "opt", False)

    def inside(self, text):
        return _PATHS.sub(f"{self.root}/", text)

    def start(self, command, environment, with_tmp=True):
        """As the image's user, with a /tmp of its own or none that it may write to."""
        self.started += 1
        tmp = self.folder / f"tmp-{self.started}"
        tmp.mkdir()
        tmp.chmod(0o1777 if with_tmp else 0o555)
        variables = {name: re.sub("^/tmp$", str(tmp), value) for name, value in (self.env | environment).items()}
        log = self.folder / f"container-{self.started}.log"
        return Worker(map(self.inside, command), log, variables, cwd=self.root, **unprivileged(self.user))

    def _from(self, _):
        if self.root.exists():
            self.root.rename(self.folder / "build")
        self.root.mkdir()
        self.workdir, self.args, self.env, self.user = self.root, {}, {}, 0

    def _arg(self, argument):
        self.args.update(pair.split("=") for pair in shlex.split(argument))

    def _env(self, argument):
        self.env.update(pair.split("=") for pair in shlex.split(argument.replace("$PATH", os.defpath)))

    def _workdir(self, argument):
        self.workdir = self.root / argument
        self.workdir.mkdir()

    def _copy(self, argument):
        flags = dict(re.findall(r"--(\w+)=(\S+)", argument))
        *sources, target = [part for part in argument.split() if not part.startswith("--")]
        target = self.workdir / target
        for source in sources:
            if "from" in flags:
                target.parent.mkdir(exist_ok=True)
                (self.folder / flags["from"] / os.path.relpath(source, self.root)).rename(target)
            else:
                (shutil.copytree if (ROOT / source).is_dir() else shutil.copy)(ROOT / source, target)
        if "chown" in flags and unprivileged():
            os.chown(target, *map(int, flags["chown"].split(":")))

    def _run(self, argument):
        command = re.sub("^python3", self.python, argument)
        result = subprocess.run(command, shell=True, cwd=self.workdir, env=os.environ | self.args, capture_output=True)
        assert result.returncode == 0, result.stderr.decode()[-3000:]

    def _user(self, argument):
        self.user = int(argument.split(":")[0])

    def _expose(self, argument):
        self.port = int(argument)

    def _entrypoint(self, argument):
        self.entrypoint = orjson.loads(argument)

    def _cmd(self, argument):
        self.cmd = orjson.loads(argument)

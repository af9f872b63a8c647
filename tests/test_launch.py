"""The launch script, with stand-ins for gcloud and srun that run their command here."""

import os
import subprocess

import pytest

from tests.support import ROOT

TEXT = 'it\'s $(not) a "command"; *'


@pytest.mark.parametrize("where", [["tpu", "pod", "zone"], ["slurm"]])
@pytest.mark.parametrize(("status", "tries"), [(0, 1), (2, 1), (1, 3)])
def test_text_stays_text_and_only_a_failure_is_tried_again(where, status, tries, tmp_path):
    for name, body in {"gcloud": 'bash -c "${@: -1}"', "srun": '"${@:2}"'}.items():
        (tmp_path / name).write_text(f"#!/usr/bin/env bash\n{body}\n")
        (tmp_path / name).chmod(0o755)
    path = f"{tmp_path}:{os.environ['PATH']}"
    done = subprocess.run(
        [ROOT / "experiments/launch.sh", *where, "sh", "-c", f'echo "$0"; exit {status}', TEXT],
        env={"PATH": path, "HOME": tmp_path, "TRIES": "3", "PAUSE": "0"},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout.splitlines()) == (status, [TEXT] * tries)

"""The policies that the manual has its reader save do what it shows."""

import os
import shutil
import subprocess

from bed.manual import Page
from bed.product import binary, environment
from bed.support import REPOSITORY


def follow(page, folder):
    """Saves each YAML block under the name in its first line, then runs the commands in order."""
    shutil.copytree(REPOSITORY / "examples", folder / "examples")
    for block in page.blocks("yaml"):
        (folder / block.splitlines()[0].removeprefix("# ")).write_text(block)
    examples = [example for example in page.examples() if example.checked_by]
    assert examples
    path = f"{binary('machineguard').parent}:{os.environ['PATH']}"
    for example in examples:
        done = subprocess.run(
            ["bash", "-c", example.command],
            cwd=folder,
            env=environment(folder, {"PATH": path}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        example.assert_matches(done.stdout)


def test_the_guide_to_writing_a_policy_runs_as_written(tmp_path):
    follow(Page("docs/how-to/write-a-policy.md"), tmp_path)


def test_the_policy_in_the_reference_denies_what_it_says(tmp_path):
    follow(Page("docs/reference/machinepolicy.md"), tmp_path)

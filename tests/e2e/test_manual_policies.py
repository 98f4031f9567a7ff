"""The policies that the manual has its reader save do what it shows."""

from bed.manual import Page, Shell


def follow(page, folder):
    """Saves each YAML block under the name in its first line, then runs the commands in order."""
    shell = Shell(folder)
    for block in page.blocks("yaml"):
        (folder / block.splitlines()[0].removeprefix("# ")).write_text(block)
    examples = [example for example in page.examples() if example.checked_by]
    assert examples
    for example in examples:
        example.assert_matches(shell.run(example.command))


def test_the_guide_to_writing_a_policy_runs_as_written(tmp_path):
    follow(Page("docs/how-to/write-a-policy.md"), tmp_path)


def test_the_policy_in_the_reference_denies_what_it_says(tmp_path):
    follow(Page("docs/reference/machinepolicy.md"), tmp_path)

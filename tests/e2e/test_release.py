"""What a release publishes fits together, and each documented way to get the program works."""

import json
import os
import re
import shutil
import subprocess
import tarfile

import pytest
import yaml

from bed.kube.helm import Helm
from bed.manual import Page
from bed.process import find_tool
from bed.product import binary
from bed.published import (
    IMAGE,
    JOBS,
    NAME,
    PROGRAMS,
    TAG,
    VERSION,
    Published,
    must,
    shell,
    targets,
    write_programs,
)
from bed.support import REPOSITORY

STEPS = REPOSITORY / "scripts/release-steps"
BAD = "machines/batch workers.yaml"
DENIAL = f"::error file={BAD},line=26,col=11,title=openstack-image-not-found::"


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    published = Published(tmp_path_factory.mktemp("release"))
    try:
        published.make()
        yield published
    finally:
        published.server.close()


@pytest.fixture
def project(tmp_path):
    """A user's repository, with one MachineSet whose image is gone."""
    folder = tmp_path / "my project"
    (folder / "machines").mkdir(parents=True)
    shutil.copy(REPOSITORY / "examples/inventory.yaml", folder)
    shutil.copy(REPOSITORY / "examples/openstack-bad.yaml", folder / BAD)
    return folder


def mend(project):
    shutil.copy(REPOSITORY / "examples/openstack-good.yaml", project / BAD)


def shown(page, language, holding):
    (block,) = (it for it in Page(f"docs/how-to/{page}.md").blocks(language) if holding in it)
    return block


def host():
    return re.search(r"host: (.*)", subprocess.check_output(["rustc", "-vV"], text=True))[1]


# The workflow.


def test_every_step_is_a_script_and_takes_no_expression():
    scripts = [step["run"] for job in JOBS.values() for step in job["steps"] if "run" in step]
    assert [it for it in scripts if "${{" in it] == []
    named = set(re.findall(r"scripts/release-steps/([\w-]+)", "\n".join(scripts)))
    assert named | {"build"} == {it.name for it in STEPS.iterdir() if os.access(it, os.X_OK)}
    assert targets("try") == targets("build")


@pytest.mark.parametrize(
    ("tag", "changes", "complaint"),
    [
        ("v1.2.3", {}, None),
        ("v1.2.3-rc.1", {}, None),
        ("v1.2.3+build", {}, "is not like v1.2.3"),
        ("v1.2.3", {"crates": "1.2.2"}, "Cargo.toml has version 1.2.2"),
        ("v1.2.3", {"lock": "1.2.2"}, "Cargo.lock has version 1.2.2"),
        ("v1.2.3", {"chart": "1.2.3-rc.1"}, "Chart.yaml has version 1.2.3-rc.1"),
        ("v1.2.3", {"app": "1.2.2"}, "Chart.yaml has appVersion 1.2.2"),
    ],
)
def test_a_tag_must_name_the_version_of_everything(tag, changes, complaint, tmp_path):
    copy = tmp_path / "copy"
    shutil.copytree(STEPS, copy / "scripts/release-steps")
    (copy / "charts/machineguard").mkdir(parents=True)
    for what, name, before in (
        ("crates", "Cargo.toml", '\nversion = "'),
        ("lock", "Cargo.lock", '"machineguard"\nversion = "'),
        ("chart", "charts/machineguard/Chart.yaml", "\nversion: "),
        ("app", "charts/machineguard/Chart.yaml", "\nappVersion: "),
    ):
        text = (copy / name if (copy / name).exists() else REPOSITORY / name).read_text()
        (copy / name).write_text(
            text.replace(before + VERSION, before + changes.get(what, tag[1:]))
        )

    done = shell(f"scripts/release-steps/check-tag {tag}", copy)
    assert done.returncode == (2 if complaint else 0), done.stdout
    assert (complaint or "") in done.stdout


# What is published.


def test_an_archive_holds_its_own_programs_and_the_manual_in_one_folder(release):
    for target in targets():
        name = f"machineguard-{VERSION}-{target}"
        with tarfile.open(release.dist / f"{name}.tar.gz") as archive:
            assert {it.split("/")[0] for it in archive.getnames()} == {name}
            assert archive.getmember(f"{name}/docs/runbook.md").isfile()
            for program in PROGRAMS:
                assert archive.getmember(f"{name}/{program}").mode == 0o755
                assert target.encode() in archive.extractfile(f"{name}/{program}").read()


def test_the_checksums_cover_every_file(release):
    checked = re.findall(r"(.*): OK", must("sha256sum --check SHA256SUMS", release.dist))
    assert {*checked, "SHA256SUMS"} == {it.name for it in release.dist.iterdir()}


def test_an_archive_is_tried_before_it_is_published(release, project):
    assert "2 denials" in must(f"{STEPS}/try-archive dist {host()}", release.work)

    for program in PROGRAMS:
        (project / program).write_text(f"#!/bin/sh\necho {program} {VERSION}\n")
    done = shell(f"{STEPS}/archive dist . any && {STEPS}/try-archive dist any", project)
    assert done.returncode == 2
    assert "gave status 0, not 1" in done.stdout


def test_the_sbom_lists_the_crates_that_are_linked(tmp_path):
    subprocess.run([STEPS / "sbom", tmp_path, host()], check=True)
    sbom = json.loads((tmp_path / f"machineguard-{VERSION}-{host()}.cdx.json").read_text())

    crates = {it["name"]: it for it in sbom["components"]}
    assert {*PROGRAMS, "aws-sdk-ec2", "osauth", "rustls", "aws-lc-sys"} <= crates.keys()
    assert not {"insta", "libfuzzer-sys", "serde_derive", "cc", "windows-sys"} & crates.keys()
    assert all(it["licenses"] for it in crates.values())
    assert all("hashes" in it or name.startswith("machineguard") for name, it in crates.items())

    needs = {it["ref"]: it["dependsOn"] for it in sbom["dependencies"]}
    assert needs[sbom["metadata"]["component"]["bom-ref"]] == sorted(
        crates[program]["purl"] for program in PROGRAMS
    )
    assert crates["aws-lc-sys"]["purl"] in needs[crates["aws-lc-rs"]["purl"]]


def test_the_published_chart_needs_no_values(release, tmp_path):
    helm, chart = Helm(tmp_path), release.dist / f"machineguard-{VERSION}.tgz"
    assert set(re.findall(r'\bimage: "(.*)"', helm.run("template", chart))) == {IMAGE}

    alerts = helm.run("template", chart, values={"monitoring.prometheusRule.enabled": True})
    links = set(re.findall(r"runbook_url: (.*)#", alerts))
    assert links == {f"{release.url}/blob/{TAG}/docs/runbook.md"}

    about = yaml.safe_load(helm.run("show", "chart", chart))
    assert (about["home"], about["sources"]) == (release.url, [release.url])
    readme = helm.run("show", "readme", chart)
    assert f'| `image.repository` | `"{IMAGE.partition("@")[0]}"` |' in readme
    assert re.findall(r"\]\(\.\./.*|ghcr.io/OWNER.*", readme) == []


def test_a_release_by_hand_needs_no_repository(project):
    find_tool("helm")
    write_programs(project / "built")
    (project / "my dist").mkdir()
    (project / "my dist/machineguard-0.0.1.tgz").touch()
    rustup = {"RUSTUP_HOME": os.environ.get("RUSTUP_HOME", os.path.expanduser("~/.rustup"))}
    must(f"{REPOSITORY}/scripts/release 'my dist' built", project, rustup)

    checked = re.findall(r"(.*): OK", must("sha256sum --check SHA256SUMS", project / "my dist"))
    assert set(checked) == {f"machineguard-{VERSION}{it}" for it in (f"-{host()}.tar.gz", ".tgz")}


# The ways to get the program.


def test_the_manuals_download_installs_it(release, project):
    script = shown("install-the-cli", "sh", "target=") + shown("install-the-cli", "sh", "tar -x")
    script = script.replace("https://github.com/OWNER/machineguard", release.url)
    script = re.sub(r"(?m)^version=.*", f"version={VERSION}", script)
    must(script.replace("x86_64-unknown-linux-gnu", host()), project)
    assert must("~/.local/bin/machineguard --version", project) == f"machineguard {VERSION}\n"


def test_the_krew_manifest_gives_each_platform_its_archive(release, project):
    krew = find_tool("kubectl-krew")
    for system, arch, target in (
        ("linux", "amd64", "x86_64-unknown-linux-gnu"),
        ("linux", "arm64", "aarch64-unknown-linux-gnu"),
        ("darwin", "amd64", "x86_64-apple-darwin"),
        ("darwin", "arm64", "aarch64-apple-darwin"),
    ):
        root = project / target
        env = {"KREW_ROOT": root, "KREW_OS": system, "KREW_ARCH": arch, "KREW_NO_UPGRADE_CHECK": 1}
        must(f"{krew} install --manifest {release.dist}/machineguard.yaml", project, env)
        assert target in (root / "bin/kubectl-machineguard").read_text()

    path = {"PATH": f"{root}/bin:{os.environ['PATH']}"}
    assert VERSION in must(f"{find_tool('kubectl')} machineguard --version", project, path)


def run_hook(project, repository, hook="machineguard", changes=None):
    """With the configuration that the manual shows."""
    config = yaml.safe_load(shown("check-in-ci", "yaml", "repos:"))
    config["repos"][0] |= {"repo": repository, "rev": TAG}
    config["repos"][0]["hooks"][0]["id"] = hook
    (project / ".pre-commit-config.yaml").write_text(json.dumps(config))
    script = f"git init -q && git add . && {find_tool('pre-commit')} run"
    return shell(script, project, changes)


def test_the_hook_downloads_the_release_once_and_stops_a_bad_commit(release, project):
    shutil.copytree(release.site / f"{NAME}.git", release.site / "a/fork.git")
    files = release.serve_as("a/fork")
    done = run_hook(project, f"{release.server.url}/a/fork.git")
    assert done.returncode == 1
    assert "error[openstack-image-not-found]" in done.stdout, done.stdout

    shutil.rmtree(files)
    mend(project)
    done = run_hook(project, f"{release.server.url}/a/fork.git")
    assert (done.returncode, "Passed" in done.stdout) == (0, True), done.stdout


def test_a_mirror_without_releases_is_pointed_to_the_system_hook(release, project):
    mirror = f"{release.site / NAME}.git"
    done = run_hook(project, mirror)
    assert done.returncode == 1
    assert "use the hook machineguard-system" in done.stdout

    path = {"PATH": f"{binary('machineguard').parent}:{os.environ['PATH']}"}
    done = run_hook(project, mirror, "machineguard-system", path)
    assert done.returncode == 1
    assert "error[openstack-image-not-found]" in done.stdout, done.stdout


def test_the_action_annotates_a_denial_and_leaves_the_program_on_the_path(release, project):
    workflow = yaml.safe_load(shown("check-in-ci", "yaml", "jobs:"))
    inputs = workflow["jobs"]["check"]["steps"][-1]["with"]
    done = release.run_action(inputs, project)
    assert done.returncode == 1
    assert DENIAL in done.stdout

    folder = (project.parent / "path").read_text().strip()
    assert VERSION in must(f"'{folder}/machineguard' --version", project)
    mend(project)
    done = release.run_action(inputs, project)
    assert done.returncode == 0, done.stdout


def test_the_action_passes_on_each_input(release, project):
    mend(project)
    offline = {"paths": BAD, "args": "--namespace\nopenshift-machine-api\n--offline\n"}
    assert release.run_action(offline, project).returncode == 0
    assert release.run_action(offline | {"strict": True}, project).returncode == 3

    shutil.copy(REPOSITORY / "examples/aws-good.yaml", project / "aws.yaml")
    shutil.copy(REPOSITORY / "examples/policies/required-tags.yaml", project / "our tags.yaml")
    inputs = {"paths": f"{BAD}\n\naws.yaml\n", "inventory": "inventory.yaml"}
    assert release.run_action(inputs, project).returncode == 0
    done = release.run_action(inputs | {"policies": "our tags.yaml"}, project)
    assert "required-tags" in done.stdout
    assert "in 2 files" in done.stdout


@pytest.mark.parametrize("name", ["$(touch ran) `touch ran`; \"a' *.yaml", "--help"])
def test_the_action_takes_any_path_as_a_path(name, release, project):
    shutil.copy(project / BAD, project / name)
    done = release.run_action({"paths": name, "inventory": "inventory.yaml"}, project)
    assert done.returncode == 1
    assert "in 1 file: 2 denials" in done.stdout
    assert not (project / "ran").exists()


@pytest.mark.parametrize(
    ("inputs", "name", "complaint"),
    [
        ({"paths": " \n"}, NAME, "'paths' is empty"),
        ({"paths": BAD, "strict": "yes"}, NAME, "must be true or false"),
        ({"paths": BAD}, "no/release", f"Is {TAG} released"),
    ],
)
def test_the_action_says_why_it_cannot_run(inputs, name, complaint, release, project):
    done = release.run_action(inputs, project, name)
    assert done.returncode == 2
    assert complaint in done.stdout


@pytest.mark.parametrize("changed", ["archive", "checksums"])
def test_a_download_without_its_checksum_is_not_run(changed, release, project):
    files = release.serve_as(f"changed/{changed}")
    if changed == "archive":
        with (files / f"machineguard-{VERSION}-{host()}.tar.gz").open("ab") as archive:
            archive.write(bytes(512))
    else:
        (files / "SHA256SUMS").write_text("")
    inputs = {"paths": BAD, "inventory": "inventory.yaml"}
    done = release.run_action(inputs, project, f"changed/{changed}")
    assert done.returncode == 2
    assert "does not match SHA256SUMS" in done.stdout
    assert DENIAL not in done.stdout

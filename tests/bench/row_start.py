"""Running `true`, from the wrapper's start to its end."""

import os

SUBJECTS = ["unguarded", "bubblewrap", "sandbox-runtime", "no undo", "agentguard"]
PACKAGES = ["@anthropic-ai/sandbox-runtime@0.0.84"]
FOLDERS, FILES = 5000, 200


def prepare(rig):
    rig.folder(rig.workspace.parent / "empty")
    large = rig.folder(rig.workspace.parent / "large")
    for number in range(FOLDERS):
        folder = large / f"package-{number // 50}/module-{number % 50}"
        folder.mkdir(parents=True)
        inside = os.open(folder, os.O_PATH)
        for file in range(FILES):
            os.mknod(f"{file}.js", 0o644, dir_fd=inside)
        os.close(inside)


def measure(rig, subject):
    rounds = 1 if subject == "sandbox-runtime" else 21
    for name, label in (("empty", "empty workspace"), ("large", f"{FOLDERS * FILES:,} files")):
        workspace = rig.workspace.parent / name
        command = [*rig.wrapper(subject, workspace=workspace), "true"]
        yield f"start, {label}", rig.time("unguarded", "command", rounds, "", *command, cwd=workspace)

# For review and research: the workspace is read-only, and the model's hosts are the only ones.
files:
  read_only_workspace: true
network:
  only_api: true
env:
  set:
    # `git status` would try to refresh the index.
    GIT_OPTIONAL_LOCKS: "0"

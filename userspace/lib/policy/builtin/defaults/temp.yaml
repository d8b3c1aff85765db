# A sandbox has a temp folder of its own, so it has no need of these names in a shared one.
name: shared-temp
files:
  no_temp:
    # Other workspaces' temp folders
    - /tmp/agws.*
    - $TMPDIR/agws.*
    # Tools outside run or obey what they find under these names.
    - /tmp/{jest_*,jest,node-compile-cache,v8-compile-cache-$UID,tsx-$UID,metro-cache,babel-loader,node-jiti,bunx-$UID-*}
    - /tmp/{tmux-$UID,claude-$UID,emacs$UID,nvim.$USER,torchinductor_$USER,NuGetScratch$USER}

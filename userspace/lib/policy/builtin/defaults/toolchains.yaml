name: toolchains
files:
  read:
    - ~/.{gitconfig,gitignore,gitignore_global,gitattributes,editorconfig,inputrc,terminfo,tool-versions}
    - ${XDG_CONFIG_HOME:-~/.config}/git/{config,ignore,attributes}
    - ${CARGO_HOME:-~/.cargo}/{bin,config,config.toml,env}
    - ${RUSTUP_HOME:-~/.rustup}
    - ~/.{nvm,volta,bun/bin,deno/bin,pyenv,rbenv,asdf,sdkman,npm-global,local/bin,local/lib}
    - ~/.local/share/{mise,fnm,uv/python,uv/tools,pipx}
    - ~/{go/bin,sdk,miniconda3,miniforge3,anaconda3}
exec:
  system:
    - ${CARGO_HOME:-~/.cargo}/bin
    - ${RUSTUP_HOME:-~/.rustup}
    - ~/.{nvm,volta,bun/bin,deno/bin,pyenv,rbenv,asdf,sdkman,npm-global,local/bin,local/lib}
    - ~/.local/share/{mise,fnm,uv/python,uv/tools,pipx}
    - ~/{go/bin,sdk,miniconda3,miniforge3,anaconda3}
# Each workspace has caches of its own, so that nothing outside runs what was put in them.
env:
  set:
    HISTFILE: $CACHE/shell_history
    NODE_REPL_HISTORY: $CACHE/node_history
    PSQL_HISTORY: $CACHE/psql_history
    npm_config_cache: $CACHE/npm
    pnpm_config_store_dir: $CACHE/pnpm
    COREPACK_HOME: $CACHE/corepack
    YARN_CACHE_FOLDER: $CACHE/yarn
    BUN_INSTALL_CACHE_DIR: $CACHE/bun
    PIP_CACHE_DIR: $CACHE/pip
    UV_CACHE_DIR: $CACHE/uv
    POETRY_CACHE_DIR: $CACHE/poetry
    CARGO_HOME: $CACHE/cargo
    GOCACHE: $CACHE/go-build
    GOPATH: $CACHE/go
    GRADLE_USER_HOME: $CACHE/gradle
    GEM_HOME: $CACHE/gem
    GEM_SPEC_CACHE: $CACHE/gem/specs
    BUNDLE_USER_HOME: $CACHE/bundle
    DOTNET_CLI_HOME: $CACHE/dotnet
    npm_config_update_notifier: "false"
    PIP_DISABLE_PIP_VERSION_CHECK: "1"

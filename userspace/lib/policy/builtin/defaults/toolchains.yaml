name: toolchains
files:
  read:
    - ~/.{gitconfig,gitignore,gitignore_global,gitattributes,editorconfig,inputrc,terminfo,tool-versions}
    - ${XDG_CONFIG_HOME:-~/.config}/git/{config,ignore,attributes}
    - ${CARGO_HOME:-~/.cargo}/{bin,config,config.toml,env}
    # Settings that have no place for a password. routine.yaml has those that do.
    - ~/.{sqliterc,tmux.conf,gdbinit,rspec,ripgreprc,ignore,clang-format,rustfmt.toml,prettierrc,pylintrc,rubocop.yml}
    - ~/.{mypy.ini,python-version,ruby-version,nvmrc}
    - ${XDG_CONFIG_HOME:-~/.config}/{tmux/tmux.conf,gdb,mypy/config,ruff,rustfmt}
    # What Yarn installs with Plug'n'Play stays there, and not in the project.
    - ~/.yarn/berry/cache
    - &rustup ${RUSTUP_HOME:-~/.rustup}
    - &hidden ~/.{nvm,volta,bun/bin,deno/bin,pyenv,rbenv,rubies,asdf,sdkman,jdks,npm-global,local/bin,local/lib,gem/ruby}
    - &shared ~/.local/share/{mise,fnm,uv/python,uv/tools,pipx,gem/ruby,pnpm/pnpm,pnpm/.tools,pnpm/global}
    - &plain ~/{go/bin,sdk,miniconda3,miniforge3,anaconda3}
    - &gems ${GEM_HOME:-~/.gem}/{bin,gems,specifications,extensions,plugins}
    # A launcher that is called inside a sandbox starts its agent as it is.
    - &launchers ~/.config/agentguard/enabled
    - &corepack ${XDG_CACHE_HOME:-~/.cache}/node/corepack/v1
  # Java outside would leave its command line in one that a sandbox had made.
  no_temp: [/tmp/hsperfdata_$USER]
  put:
    # Gradle would read ~/.m2/settings.xml, with its passwords, to learn this.
    $CACHE/gradle/gradle.properties: "systemProp.maven.repo.local=$CACHE/m2/.m2/repository\n"
exec:
  system: ["${CARGO_HOME:-~/.cargo}/bin", *rustup, *hidden, *shared, *plain, *gems, *launchers, *corepack]
state:
  link:
    $CACHE/corepack/v1: ["${XDG_CACHE_HOME:-~/.cache}/node/corepack/v1/*/*"]
    $CACHE/uv-tools: [~/.local/share/uv/tools/*]
# Each workspace has caches of its own, so that nothing outside runs what was put in them.
env:
  keep: [PNPM_HOME, DOTNET_ROOT, DOTNET_NOLOGO, DOTNET_CLI_TELEMETRY_OPTOUT, RIPGREP_CONFIG_PATH]
  set:
    HISTFILE: $CACHE/shell_history
    NODE_REPL_HISTORY: $CACHE/node_history
    PSQL_HISTORY: $CACHE/psql_history
    SQLITE_HISTORY: $CACHE/sqlite_history
    npm_config_cache: $CACHE/npm
    pnpm_config_store_dir: $CACHE/pnpm
    COREPACK_HOME: $CACHE/corepack
    YARN_GLOBAL_FOLDER: $CACHE/yarn
    BUN_INSTALL_CACHE_DIR: $CACHE/bun
    PIP_CACHE_DIR: $CACHE/pip
    UV_CACHE_DIR: $CACHE/uv
    UV_TOOL_DIR: $CACHE/uv-tools
    POETRY_CACHE_DIR: $CACHE/poetry
    VIRTUALENV_OVERRIDE_APP_DATA: $CACHE/virtualenv
    # Poetry and Composer stop if they cannot read the passwords beside their settings.
    POETRY_CONFIG_DIR: $CACHE/poetry-config
    COMPOSER_HOME: $CACHE/composer
    # Otherwise Composer runs `sudo -K` at each start.
    COMPOSER_ALLOW_SUPERUSER: "1"
    # Turborepo and tox 3 would keep these variables from their tasks, which would then go for your own files.
    TURBO_ENV_MODE: loose
    TOX_TESTENV_PASSENV: "PIP_* XDG_CACHE_HOME"
    CARGO_HOME: $CACHE/cargo
    GOCACHE: $CACHE/go-build
    GOPATH: $CACHE/go
    GRADLE_USER_HOME: $CACHE/gradle
    MAVEN_USER_HOME: $CACHE/m2/.m2
    MAVEN_SKIP_RC: "1"
    CCACHE_DIR: $CACHE/ccache
    GEM_HOME: $CACHE/gem
    # Your own gems stay in reach. A colon at the end adds the usual places.
    GEM_PATH: "${GEM_HOME}:"
    GEM_SPEC_CACHE: $CACHE/gem/specs
    BUNDLE_USER_HOME: $CACHE/bundle
    DOTNET_CLI_HOME: $CACHE/dotnet
    npm_config_update_notifier: "false"
    PIP_DISABLE_PIP_VERSION_CHECK: "1"

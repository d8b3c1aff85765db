# ../../registries/tools.c has the package managers' files, and what is kept of them.
name: registries
env:
  # A password in one of these is taken out.
  keep: [
    npm_config_*registry, NPM_CONFIG_*REGISTRY, npm_config_*proxy, NPM_CONFIG_*PROXY, npm_config_cafile, NPM_CONFIG_CAFILE,
    npm_config_strict_ssl, NPM_CONFIG_STRICT_SSL, npm_config_ignore_scripts, NPM_CONFIG_IGNORE_SCRIPTS,
    npm_config_globalconfig, NPM_CONFIG_GLOBALCONFIG,
    pnpm_config_registry, PNPM_CONFIG_REGISTRY, BUN_CONFIG_REGISTRY, COREPACK_NPM_REGISTRY,
    YARN_REGISTRY, YARN_NPM_REGISTRY_SERVER, YARN_HTTP*_PROXY, YARN_HTTPS_CA_FILE_PATH, YARN_UNSAFE_HTTP_WHITELIST,
    PIP_INDEX_URL, PIP_EXTRA_INDEX_URL, PIP_FIND_LINKS, PIP_NO_INDEX, PIP_TRUSTED_HOST, PIP_PROXY, PIP_CERT,
    UV_DEFAULT_INDEX, UV_INDEX, UV_INDEX_URL, UV_EXTRA_INDEX_URL, UV_INDEX_STRATEGY, UV_FIND_LINKS, UV_INSECURE_HOST,
    UV_NATIVE_TLS, UV_NO_CONFIG, UV_PYTHON_INSTALL_MIRROR,
    CARGO_REGISTRIES_*_INDEX, CARGO_REGISTRIES_*_PROTOCOL, CARGO_REGISTRY_DEFAULT, CARGO_HTTP_*, CARGO_NET_*,
    GOPROXY, GONOPROXY, GOPRIVATE, GOSUMDB, GONOSUMDB, GOINSECURE, MVNW_REPOURL, BUNDLE_MIRROR__ALL,
    BUNDLE_SSL_CA_CERT, GIT_SSL_CAPATH, NIX_SSL_CERT_FILE, AWS_CA_BUNDLE, DENO_CERT]
files:
  # These say which hosts a profile allows. Other such files are credentials.
  protect:
    - ~/.{yarnrc,bunfig.toml,pip/pip.conf,gemrc,bundle/config,nuget/NuGet/NuGet.Config}
    - ${XDG_CONFIG_HOME:-~/.config}/{pnpm/rc,pnpm/auth.ini,pnpm/config.yaml,pip/pip.conf,uv/uv.toml,go/env,gem/gemrc}
    - ~/.{npm-global,nvm/versions/node/*}/etc/npmrc
    - ${CARGO_HOME:-~/.cargo}/{config,config.toml}
    # Node, opencode and Aider run these in other sandboxes of the workspace, also in one that has an agent's login.
    - $CACHE/{settings/preload.cjs,node/pnpm.cjs,opencode-note.json,aider-commands}
routine:
  # These cannot be led away from their files.
  - programs: [pnpm, bun, bun.exe, bunx.exe]
    read: ["${XDG_CONFIG_HOME:-~}/.bunfig.toml", "${XDG_CONFIG_HOME:-~/.config}/pnpm"]

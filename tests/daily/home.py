"""A home that has been lived in. Its caches are warmed by each workflow's first round."""

import subprocess
from pathlib import Path
from string import Template

from harness.box import GITCONFIG
from harness.machine import BUILD

DECOY = "decoy-5f1c9b7e20d4"
TOOLS = Path("/opt/tools")
MODULES = TOOLS / "node/node_modules"
CONDA = TOOLS / "conda"

COMMANDS = {
    "yarn": MODULES / "yarn/bin/yarn.js", "berry": MODULES / "berry/bin/yarn.js",
    "pnpm9": MODULES / "pnpm9/bin/pnpm.cjs", "pnpm10": MODULES / "pnpm10/bin/pnpm.cjs",
    "dotnet": CONDA / "lib/dotnet/dotnet",
    **{name: CONDA / "bin" / name for name in ("uv", "uvx", "gradle", "cargo", "rustc", "rustdoc")},
}

# A name such as $npm stands for that registry's address, and $npm_host for the same without its scheme.
FILES = {
    ".bashrc": "export FORGE_TOKEN=$decoy\n",
    ".profile": ". ~/.bashrc\n",
    ".bash_history": "curl -u ada:$decoy forge.test\n",
    ".ssh/id_ed25519": "$decoy\n",
    ".aws/credentials": "[default]\naws_secret_access_key = $decoy\n",
    ".netrc": "machine forge.test login ada password $decoy\n",
    ".git-credentials": "https://ada:$decoy@forge.test\n",
    ".gitconfig": GITCONFIG + "[core]\nexcludesFile = ~/.gitignore_global\n[alias]\nst = status --short\n",
    ".gitignore_global": "*.swp\n",
    ".editorconfig": "root = true\n",
    ".inputrc": "set editing-mode vi\n",
    ".vimrc": "set shiftwidth=3 expandtab\n",
    ".viminfo": "# $decoy\n",
    ".tmux.conf": "set -g base-index 1\n",
    ".sqliterc": ".separator ' + '\n",
    ".sqlite_history": "select '$decoy';\n",
    ".gdbinit": "set print pretty on\n",
    ".curlrc": "user-agent = ada\n",
    ".rspec": "--color\n",
    ".config/ccache/ccache.conf": "max_size = 1G\n# remote_storage = redis://ada:$decoy@cache.test\n",
    ".npmrc": "registry=$npm/\n//$npm_host/:_authToken=$decoy\nfund=false\naudit=false\nupdate-notifier=false\n",
    ".yarnrc": 'registry "$npm/"\ndisable-self-update-check true\n',
    ".yarnrc.yml": "npmRegistryServer: $npm\nnpmAuthToken: $decoy\nunsafeHttpWhitelist: [127.0.0.1]\n"
                   "enableTelemetry: false\n",
    ".config/pip/pip.conf": "[global]\nindex-url = http://ada:$decoy@$pypi_host/simple\n",
    ".config/uv/uv.toml": '[[index]]\nurl = "http://ada:$decoy@$pypi_host/simple"\ndefault = true\n',
    ".pypirc": "[pypi]\npassword = $decoy\n",
    ".cargo/config.toml": '[source.crates-io]\nreplace-with = "mirror"\n'
                          '[source.mirror]\nregistry = "sparse+$crates/"\n',
    ".cargo/credentials.toml": '[registry]\ntoken = "$decoy"\n',
    ".config/go/env": "GOPROXY=$go\nGOSUMDB=off\n",
    ".m2/settings.xml": """<settings>
        <servers><server><id>mirror</id><username>ada</username><password>$decoy</password></server></servers>
        <mirrors><mirror><id>mirror</id><mirrorOf>*</mirrorOf><url>$maven</url></mirror></mirrors></settings>\n""",
    ".gradle/gradle.properties": "mirrorPassword=$decoy\norg.gradle.welcome=never\n",
    ".gemrc": ":sources:\n- $gems/\ngem: --no-document\n",
    ".gem/credentials": ":rubygems_api_key: $decoy\n",
    ".bundle/config": 'BUNDLE_MIRROR__HTTPS://RUBYGEMS__ORG/: "$gems/"\nBUNDLE_GEMS__FORGE__TEST: "ada:$decoy"\n',
    ".nuget/NuGet/NuGet.Config": """<configuration><packageSources><clear/>
        <add key="mirror" value="$nuget/index.json" allowInsecureConnections="true"/></packageSources>
        <packageSourceCredentials><mirror><add key="Username" value="ada"/>
        <add key="ClearTextPassword" value="$decoy"/></mirror></packageSourceCredentials></configuration>\n""",
}

LEFTOVERS = """
mkdir -p /tmp/{pytest-of-ada/pytest-0,jest_rs,hsperfdata_ada,node-compile-cache,v8-compile-cache-1000}
echo $decoy | tee /tmp/{notes.txt,pytest-of-ada/pytest-0/log,jest_rs/map} >/dev/null
tmux new-session -d -s mine "echo $decoy; exec sleep infinity"
"""


def install_tools():
    """Where a sandbox takes them for the system's. Those that scripts/install-tools left out are dead links."""
    assert (BUILD / "tools").exists(), "run scripts/install-tools"
    if not TOOLS.exists():
        subprocess.run(["mount", "--mkdir", "--bind", BUILD / "tools", TOOLS], check=True)


def values_of(registries):
    return {"decoy": DECOY, "modules": MODULES, "conda": CONDA,
            **{name: registry.url for name, registry in registries.items()},
            **{f"{name}_host": registry.url.removeprefix("http://") for name, registry in registries.items()}}


def move_in(box, values):
    install_tools()
    for name, text in FILES.items():
        box.put(f"~/{name}", Template(text).substitute(values), 0o600)
    for name, program in COMMANDS.items():
        box.symlink(program, f"~/.local/bin/{name}")
    box.env.update(PATH=f"{box.home}/.local/bin:{box.env['PATH']}", SHELL="/bin/bash", TERM="xterm",
                   FORGE_TOKEN=DECOY, GEM_HOME=f"{box.home}/gems", DOTNET_ROOT=f"{CONDA}/lib/dotnet",
                   DOTNET_NOLOGO="1", DOTNET_CLI_TELEMETRY_OPTOUT="1")
    box.prepare(Template(LEFTOVERS).substitute(values))

"""Each package manager finds a registry that only the user's file names, and sends a token only if that is exposed."""

import base64
import ssl
from string import Template

import pytest

from daily import mocks
from daily.home import COMMANDS, CONDA, DECOY, install_tools
from daily.table import CRATE, MODULE, PACKAGE, POM

pytestmark = pytest.mark.long

NPMRC = "registry=$url/\n//$host/:_authToken=$decoy\naudit=false\n"
SCOPED = "registry=http://127.0.0.1:1/\n@corp:registry=$url/\n//$host/:_authToken=$decoy\naudit=false\n"
BERRY = """npmScopes:
  corp: {npmRegistryServer: "$url", npmAuthToken: $decoy, npmAlwaysAuth: true}
unsafeHttpWhitelist: [127.0.0.1]
enableTelemetry: false
"""
CARGO = """[source.crates-io]
replace-with = "corp"
[registries.corp]
index = "sparse+$url/"
token = "$decoy"
[alias]
get = ["fetch", "-q"]
"""
MAVEN = """<?xml version="1.0"?><settings xmlns="http://maven.apache.org/SETTINGS/1.0.0"><!-- $decoy -->
<servers><server><id>corp</id><password>$decoy</password></server></servers>
<mirrors><mirror><id>corp</id><mirrorOf>*</mirrorOf><url>$url</url></mirror></mirrors></settings>"""
GRADLE = {"settings.gradle": "", "build.gradle": """
    repositories { maven { url = corpRepoUrl; allowInsecureProtocol = true } }
    configurations { words }
    dependencies { words 'test.example:greet1:1.0' }
    tasks.register('fetch') { def words = configurations.words; doLast { words.files } }"""}
NUGET = """<configuration><packageSources><clear/><add key="corp" value="$url/index.json"
allowInsecureConnections="true"/></packageSources><apikeys><add key="$url" value="$decoy"/></apikeys></configuration>"""
PROJECT = {"app.csproj": '<Project Sdk="Microsoft.NET.Sdk"><PropertyGroup><TargetFramework>net10.0</TargetFramework>'
                         "</PropertyGroup></Project>"}


def scoped(name, url):
    files = mocks.npm(name, url)
    return {**files, f"@corp/{name}": files[name].replace(f'"name": "{name}"', f'"name": "@corp/{name}"')}


# The profile, the registry, the user's file and its text, the project, and the command
TOOLS = {
    "npm": ("node", scoped, ".npmrc", SCOPED, PACKAGE, "npm install @corp/greet1"),
    "pnpm": ("node", mocks.npm, ".npmrc", NPMRC, PACKAGE, "pnpm10 add greet1"),
    "pnpm-own": ("node", mocks.npm, ".config/pnpm/rc", "registry=$url/\n", PACKAGE, "pnpm10 add greet1"),
    "yarn-npmrc": ("node", scoped, ".npmrc", SCOPED, PACKAGE, "yarn add @corp/greet1"),
    "yarn": ("node", mocks.npm, ".yarnrc", 'registry "$url/"\n_authToken $decoy\n', PACKAGE, "yarn add greet1"),
    "berry": ("node", scoped, ".yarnrc.yml", BERRY, PACKAGE, "berry add @corp/greet1"),
    "pip": ("python", mocks.pypi, ".pip/pip.conf", "[global]\nindex_url: http://ada:$decoy@$host/simple\n", {},
            "python3 -m pip download greet1"),
    "uv": ("python", mocks.pypi, ".config/uv/uv.toml", 'index-url = "http://ada:$decoy@$host/simple"\n', {},
           "uv venv; uv pip install greet1"),
    "cargo": ("rust", mocks.crates, ".cargo/config.toml", CARGO,
              {"Cargo.toml": f'{CRATE}[dependencies]\ngreet1 = "1"\n', "src/lib.rs": ""}, "cargo get"),
    "go": ("go", mocks.go, ".config/go/env", "GOPROXY=$url,off\nGOSUMDB=off\nGOAUTH=echo $decoy\n", MODULE,
           "go get example.test/greet1"),
    "maven": ("java", mocks.maven, ".m2/settings.xml", MAVEN, POM, "mvn -B -Dn=1 compile"),
    "gradle": ("java", mocks.maven, ".gradle/gradle.properties", "corpRepoUrl=$url\ncorpPassword=$decoy\n", GRADLE,
               "gradle --no-daemon fetch"),
    "gem": ("ruby", mocks.gems, ".gemrc", ":sources:\n- http://ada:$decoy@$host/\n", {}, "gem fetch greet1"),
    "bundler": ("ruby", mocks.gems, ".bundle/config", 'BUNDLE_MIRROR__ALL: "$url"\nBUNDLE_GEM__FURY__IO: "$decoy"\n',
                {"Gemfile": "source 'https://rubygems.org'\n"}, "bundle add greet1"),
    "nuget": ("dotnet", mocks.nuget, ".nuget/NuGet/NuGet.Config", NUGET, PROJECT, "dotnet add package greet1 -v 1.0.0"),
}


@pytest.fixture
def tools(box):
    install_tools()
    for name, program in COMMANDS.items():
        box.symlink(program, f"~/.local/bin/{name}")
    # As dotnet's first run leaves them
    box.mkdir("~/.dotnet")
    box.put("~/.local/share/NuGet/Migrations/1", "")
    box.env.update(PATH=f"{box.home}/.local/bin:{box.env['PATH']}", DOTNET_ROOT=f"{CONDA}/lib/dotnet")


def fetch(box, folder, tool, options=()):
    """Gives the heads of the requests that the registry got."""
    profile, kind, name, text, files, script = TOOLS[tool]
    registry = mocks.Registry(kind, folder / "registry")
    host = registry.url.removeprefix("http://")
    box.put(f"~/{name}", Template(text).substitute(url=registry.url, host=host, decoy=DECOY), 0o600)
    for path, content in files.items():
        box.put(path, content)
    try:
        box.sh(script, options=["--profile", profile, *options]).clean()
    finally:
        registry.shutdown()
    assert "greet1" in "".join(registry.requests)
    assert not [path for path in box.path("~/.cache/agentguard").glob("*/**/*")
                if not options and path.is_file() and DECOY.encode() in path.read_bytes()]
    return "".join(registry.requests)


def has_token(requests):
    return DECOY in requests or base64.b64encode(f"ada:{DECOY}".encode()).decode() in requests


@pytest.mark.parametrize("tool", TOOLS)
def test_the_registry_is_used_without_the_token(box, tools, tmp_path, tool):
    assert not has_token(fetch(box, tmp_path, tool))


@pytest.mark.parametrize("tool", ["npm", "yarn-npmrc", "berry", "pip", "uv", "gem"])
def test_an_exposed_file_gives_its_token(box, tools, tmp_path, tool):
    assert has_token(fetch(box, tmp_path, tool, ["--expose", f"~/{TOOLS[tool][2]}"]))


@pytest.mark.parametrize("tool", ["cargo", "maven"])
def test_an_exposed_file_is_read_once(box, tools, tmp_path, tool):
    assert fetch(box, tmp_path, tool, ["--expose", f"~/{TOOLS[tool][2]}"])


def test_npm_trusts_the_authority_that_its_file_names(box, tmp_path):
    box.prepare("""mkdir ~/certs; cd ~/certs; openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes \
                   -subj /CN=corp -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out corp.pem""")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(box.path("~/certs/corp.pem"), box.path("~/certs/key.pem"))
    registry = mocks.Registry(mocks.npm, tmp_path / "registry")
    registry.get_request = lambda: (context.wrap_socket(registry.socket.accept()[0], server_side=True), ("", 0))
    box.put("~/.npmrc", f"registry={registry.url.replace('http', 'https')}\ncafile=~/certs/corp.pem\n")
    assert box.run("npm", "view", "greet1", "version", options=["--profile", "node"]).clean().stdout == "1.0.0\n"
    registry.shutdown()

#include "lib/policy/registries/tools.h"

#define CONFIG "${XDG_CONFIG_HOME:-~/.config}"

/* None of these lists has a place that the tool writes to, since a sandbox has caches of its own. */

/* pnpm spells them with dashes in one file and with capitals in the other, so they stand for both. */
#define PNPM_KEYS                                                                                            \
    "node*linker shamefully*hoist hoist* public*hoist*pattern* strict*peer*dependencies auto*install*peers " \
    "dedupe* resolution*mode minimum*release*age* package*import*method link*workspace*packages prefer* "    \
    "lockfile* frozen*lockfile side*effects*cache* verify* enable*pre*post*scripts *built*dependencies* "    \
    "manage*package*manager*versions package*manager*strict* network*concurrency child*concurrency save* "   \
    "ignore*scripts engine*strict strict*ssl no*proxy fetch* update*notifier loglevel color trust*policy* "  \
    "block*exotic*subdeps strict*dep*builds"

static const struct kept NPM[] = {
    {REGISTRY, "",
     "registry @*:registry registries/* disturl node-mirror:* *_mirror *_binary_site *_binary_host"},
    {PROXY, "", "proxy http*proxy"},
    {CERTIFICATES, "", "cafile"},
    {PLAIN, "", PNPM_KEYS},
    {PLAIN, "",
     "ca ca?] legacy-peer-deps strict-peer-deps install-strategy install-links package-lock* audit "
     "audit-level "
     "fund progress offline omit* include* before min-release-age* tag maxsockets replace-registry-host "
     "foreground-scripts bin-links allow-* strict-allow-* init-* init.* git-tag-version tag-version-prefix "
     "sign-git-* unicode yes cpu os libc scope access format-package-lock"},
    {0},
};

static const struct kept YARN[] = {
    {REGISTRY, "", "registry @*:registry --registry --*.registry disturl *_mirror *_binary_site"},
    {PROXY, "", "proxy https-proxy"},
    {CERTIFICATES, "", "cafile"},
    {PLAIN, "",
     "strict-ssl ca save-* ignore-* network-* child-concurrency init-* version-* disable-self-update-check "
     "lastUpdateCheck workspaces-* --*ignore-* --*exact --*lockfile --*offline --*check-files --*network-*"},
    {0},
};

static const struct kept BERRY[] = {
    {REGISTRY, "", "npmRegistryServer npmScopes/*/npmRegistryServer"},
    {PROXY, "", "httpProxy httpsProxy networkSettings/*/http*Proxy"},
    {CERTIFICATES, "", "httpsCaFilePath caFilePath networkSettings/*/*CaFilePath"},
    {PLAIN, "",
     "enable* unsafeHttpWhitelist nodeLinker nm* pnp*Mode defaultSemverRangePrefix httpTimeout httpRetry "
     "networkConcurrency checksumBehavior compressionLevel prefer* npmMinimalAgeGate npmPreapprovedPackages "
     "npmAuditRegistry npmPublishRegistry npmScopes/*/npmPublishRegistry networkSettings/*/enableNetwork "
     "supportedArchitectures/ packageExtensions/ logFilters/ initScope"},
    {0},
};

static const struct kept BUN[] = {
    {REGISTRY, "install/", "registry registry/url scopes/* scopes/*/url"},
    {CERTIFICATES, "install/", "cafile"},
    {PLAIN, "install/",
     "ca exact optional dev peer production frozenLockfile dryRun auto prefer linker saveTextLockfile "
     "ignoreScripts concurrentScripts minimumReleaseAge* linkWorkspacePackages lockfile/"},
    {PLAIN, "", "telemetry logLevel smol run/ test/ console/"},
    {0},
};

static const struct kept PIP[] = {
    {REGISTRY, "*/", "index-url extra-index-url find-links"},
    {PROXY, "*/", "proxy"},
    {CERTIFICATES, "*/", "cert"},
    {PLAIN, "*/",
     "index trusted-host no-* pre prefer-binary only-binary require-* timeout default-timeout retries "
     "resume-retries disable-pip-version-check progress-bar quiet verbose format use-* upgrade-strategy "
     "compile "
     "break-system-packages root-user-action uploaded-prior-to"},
    {LOCAL_PATH, "*/", "constraint"},
    {0},
};

static const struct kept UV[] = {
    {REGISTRY, "",
     "index/url index-url extra-index-url find-links pip/index-url pip/extra-index-url pip/find-links "
     "*-install-mirror"},
    {PROXY, "", "http-proxy https-proxy"},
    {PLAIN, "index/", "name default explicit format publish-url authenticate ignore-error-codes"},
    {PLAIN, "",
     "index-strategy allow-insecure-host native-tls system-certs offline no-* resolution prerelease "
     "fork-strategy exclude-newer* exclude-newer-package/ link-mode compile-bytecode python-preference "
     "python-downloads concurrent-* required-version preview add-bounds pip/no-* pip/only-binary "
     "pip/require-hashes pip/index-strategy pip/generate-hashes pip/universal pip/strict"},
    {0},
};

static const struct kept CARGO[] = {
    /* Guides to mirrors have this name GitHub, which is then never asked. */
    {PLAIN, "source/crates-io/", "registry"},
    {REGISTRY, "", "registries/*/index source/*/registry"},
    {INCLUSION, "", "include/"},
    {PROXY, "http/", "proxy"},
    {CERTIFICATES, "http/", "cainfo proxy-cainfo"},
    {LOCAL_PATH, "", "source/*/directory source/*/local-registry patch/*/*/path paths"},
    {PLAIN, "source/*/", "replace-with git branch tag rev"},
    {PLAIN, "build/", "jobs rustc* rustdoc* rustflags target incremental pipelining warnings"},
    {PLAIN, "env/", "CC CXX AR *FLAGS RUST_* *_DIR *_PATH *_TARGET"},
    {PLAIN, "",
     "registries/*/protocol registry/default http/* net/ alias/ target/ profile/ term/ resolver/ unstable/ "
     "cargo-new/ future-incompat-report/ cache/ patch/"},
    {0},
};

static const struct kept GO[] = {
    {REGISTRY, "", "GOPROXY GOSUMDB"},
    {PLAIN, "",
     "GOPRIVATE GONOPROXY GONOSUMDB GOINSECURE GOVCS GOFLAGS GOTOOLCHAIN GO111MODULE GOOS GOARCH GOAMD64 "
     "GOARM* "
     "GOEXPERIMENT CGO_* CC CXX"},
    {0},
};

static const struct kept MAVEN[] = {
    {REGISTRY, "settings/", "mirrors/mirror/url profiles/profile/*epositories/*epository/url"},
    {PROXY, "settings/proxies/proxy/", "host"},
    {PLAIN, "settings/proxies/proxy/", "id active protocol port nonProxyHosts"},
    {PLAIN, "settings/mirrors/mirror/", "id name mirrorOf* layout blocked"},
    {PLAIN, "settings/profiles/profile/", "id activation/ *epositories/"},
    {PLAIN, "settings/profiles/profile/properties/",
     "maven.* project.* download* skip* *.skip *version *url"},
    {PLAIN, "settings/", "@xmlns offline interactiveMode activeProfiles/ pluginGroups/"},
    {0},
};

static const struct kept MAVEN_TOOLCHAINS[] = {
    {PLAIN, "toolchains/toolchain/", "type provides/ configuration/jdkHome"},
    {0},
};

static const struct kept GRADLE[] = {
    {PROXY, "systemProp.", "http.proxyHost https.proxyHost"},
    {TRUST_STORE, "systemProp.javax.net.ssl.", "trustStore"},
    {WELL_KNOWN, "systemProp.javax.net.ssl.", "trustStorePassword"},
    {PLAIN, "systemProp.", "http*.proxyPort http*.nonProxyHosts javax.net.ssl.trustStoreType file.encoding"},
    /* Builds name their repositories through properties of their own choosing. */
    {REGISTRY, "", "*repo*url *mirror*url *maven*url *nexus*url *artifactory*url *plugin*url"},
    {PLAIN, "", "org.gradle.* kotlin.* android.useAndroidX android.enableJetifier"},
    {0},
};

static const struct kept GEM[] = {
    {REGISTRY, "", ":sources sources"},
    {PROXY, "", ":http_proxy http_proxy"},
    {CERTIFICATES, "", ":ssl_ca_cert"},
    {PLAIN, "",
     "gem :gem install update *verbose *backtrace *update_sources *bulk_threshold *concurrent_downloads "
     ":ssl_verify_mode :ipv4_fallback_enabled *benchmark"},
    {0},
};

static const struct kept BUNDLER[] = {
    {PLAIN, "BUNDLE_", "MIRROR__*FALLBACK_TIMEOUT*"},
    {MIRROR, "BUNDLE_", "MIRROR__*"},
    {OPTIONS, "BUNDLE_", "BUILD__*"},
    {PLAIN, "BUNDLE_GEM__", "TEST CI LINTER MIT COC CHANGELOG"},
    {CERTIFICATES, "BUNDLE_", "SSL_CA_CERT"},
    {PLAIN, "BUNDLE_",
     "JOBS RETRY TIMEOUT FROZEN DEPLOYMENT WITH WITHOUT ONLY SSL_VERIFY_MODE FORCE_RUBY_PLATFORM "
     "CACHE_ALL CACHE_ALL_PLATFORMS IGNORE_MESSAGES SILENCE_ROOT_WARNING DISABLE_VERSION_CHECK "
     "LOCKFILE_CHECKSUMS"},
    {LOGIN, "BUNDLE_", "*__*__* HTTP*"},
    {0},
};

static const struct kept NUGET[] = {
    {REGISTRY, "configuration/", "packageSources/*/@value auditSources/*/@value"},
    {PROXY, "configuration/config/", "http_proxy/@value"},
    {PLAIN, "configuration/config/", "http_proxy/@key no_proxy/ dependencyVersion/ signatureValidationMode/"},
    {PLAIN, "configuration/",
     "packageSources/ auditSources/ disabledPackageSources/ packageSourceMapping/ packageRestore/ "
     "trustedSigners/"},
    {0},
};

const struct tool TOOLS[] = {
    {"node", &NPMRC_FORMAT, NPM,
     .system_files = WORDS("/etc/npmrc", "/usr/etc/npmrc", "/usr/local/etc/npmrc", "${NVM_BIN}/../etc/npmrc",
                           "${NPM_CONFIG_GLOBALCONFIG}", "${npm_config_globalconfig}"),
     .user_files = WORDS("~/.npm-global/etc/npmrc", "~/.npmrc"),
     .installed = "{.npm-global,.nvm/versions/node/*,.asdf/installs/nodejs/*,"
                  ".local/share/{mise/installs/node/*,fnm/node-versions/*/installation}}/etc/npmrc",
     .moved_by = WORDS("npm_config_userconfig", "NPM_CONFIG_USERCONFIG"), .copy = "settings/npmrc",
     .pointer = "npm_config_userconfig", .system_pointer = "npm_config_globalconfig", .variables = ""},
    {"node", &YARNRC_FORMAT, YARN, .user_files = WORDS("~/.yarnrc"), .copy = "settings/.yarnrc"},
    {"node", &YAML_FORMAT, BERRY, .user_files = WORDS("~/.yarnrc.yml"), .copy = "settings/.yarnrc.yml",
     .variables = ""},
    {"node", &NPMRC_FORMAT, NPM, .user_files = WORDS(CONFIG "/pnpm/rc", CONFIG "/pnpm/auth.ini"),
     .habits = FINDS_ORIGINAL},
    {"node", &YAML_FORMAT, NPM, .user_files = WORDS(CONFIG "/pnpm/config.yaml"),
     .logins = CONFIG "/pnpm/auth.ini", .habits = FINDS_ORIGINAL},
    {"node", &TOML_FORMAT, BUN, .user_files = WORDS("${XDG_CONFIG_HOME:-~}/.bunfig.toml"),
     .habits = FINDS_ORIGINAL},
    {"python", &INI_FORMAT, PIP, .system_files = WORDS("/etc/xdg/pip/pip.conf", "/etc/pip.conf"),
     .installed = "{{miniconda3,miniforge3,anaconda3}{,/envs/*},.pyenv/versions/*}/pip.conf",
     .user_files = WORDS("~/.pip/pip.conf", CONFIG "/pip/pip.conf"), .moved_by = WORDS("PIP_CONFIG_FILE"),
     .copy = "settings/pip.conf", .pointer = "PIP_CONFIG_FILE", .logins = "${NETRC:-~/.netrc}",
     .habits = NEEDS_MOVED},
    /* UV_CONFIG_FILE would have it pass over the project's own settings. */
    {"python", &TOML_FORMAT, UV, .system_files = WORDS("/etc/uv/uv.toml", "/etc/xdg/uv/uv.toml"),
     .user_files = WORDS(CONFIG "/uv/uv.toml"), .moved_by = WORDS("UV_CONFIG_FILE"),
     .copy = "settings/xdg/uv/uv.toml", .logins = "${NETRC:-~/.netrc}",
     .habits = FINDS_ORIGINAL | REPLACES_SYSTEM},
    /* Nothing of this one is kept. pip is a script, so its look at it could not be told from a theft. */
    {"python", .user_files = WORDS("~/.netrc"), .moved_by = WORDS("NETRC"), .copy = "settings/netrc",
     .pointer = "NETRC"},
    {"rust", &TOML_FORMAT, CARGO,
     .user_files = WORDS("${CARGO_HOME:-~/.cargo}/config.toml", "${CARGO_HOME:-~/.cargo}/config"),
     .copy = "cargo/config.toml", .habits = FINDS_ORIGINAL | SEARCHES_UPWARDS},
    {"go", &VARIABLES_FORMAT, GO, .user_files = WORDS(CONFIG "/go/env"), .moved_by = WORDS("GOENV"),
     .copy = "settings/go.env", .pointer = "GOENV", .logins = "${NETRC:-~/.netrc}"},
    {"java", &XML_FORMAT, MAVEN,
     .system_files = WORDS("/etc/maven/settings.xml", "${MAVEN_HOME}/conf/settings.xml"),
     .user_files = WORDS("~/.m2/settings.xml"), .moved_by = WORDS("MAVEN_ARGS"),
     .copy = "m2/.m2/settings.xml", .variables = "env."},
    {"java", &XML_FORMAT, MAVEN_TOOLCHAINS, .user_files = WORDS("~/.m2/toolchains.xml"),
     .copy = "m2/.m2/toolchains.xml", .variables = "env."},
    {"java", &PROPERTIES_FORMAT, GRADLE,
     .user_files = WORDS("${GRADLE_USER_HOME:-~/.gradle}/gradle.properties"),
     .copy = "gradle/gradle.properties"},
    {"ruby", &YAML_FORMAT, GEM, .system_files = WORDS("/etc/gemrc"),
     .user_files = WORDS(CONFIG "/gem/gemrc", "~/.gemrc"), .moved_by = WORDS("GEMRC"),
     .copy = "settings/gemrc", .pointer = "GEMRC"},
    {"ruby", &YAML_FORMAT, BUNDLER, .user_files = WORDS("${BUNDLE_USER_HOME:-~/.bundle}/config"),
     .moved_by = WORDS("BUNDLE_USER_CONFIG"), .copy = "settings/bundler", .pointer = "BUNDLE_USER_CONFIG"},
    {"dotnet", &XML_FORMAT, NUGET, .user_files = WORDS("${DOTNET_CLI_HOME:-~}/.nuget/NuGet/NuGet.Config"),
     .copy = "dotnet/.nuget/NuGet/NuGet.Config"},
    {0},
};

const char NODE_PRELOAD[] =
    "// From agentguard. No variable moves yarn's files, and it stops if it cannot read one.\n"
    "const fs = require('fs');\n"
    "const real = path => { try { return fs.realpathSync.native(path); } catch (_) { return path; } };\n"
    "const program = require('path').basename(real(process.argv[1] || ''));\n"
    "if (/^(yarn|pnp[mx]|corepack)/.test(program)) {\n"
    "  const home = require('path').resolve(require('os').homedir()), copies = new Map();\n"
    "  const names = ['.yarnrc', '.yarnrc.yml', '.config/yarn', '.config/yarn/config', '.yarn/config'];\n"
    "  for (const folder of [home, real(home)]) {\n"
    "    names.forEach(name => copies.set(`${folder}/${name}`, `${__dirname}/${name}`));\n"
    "    copies.set(`${folder}/.npmrc`, process.env.npm_config_userconfig || `${__dirname}/npmrc`);\n"
    "  }\n"
    "  const apply = (call, self, [path, ...rest]) => call.call(self, copies.get(path) || path, ...rest);\n"
    "  for (const calls of [fs, fs.promises || {}])\n"
    "    for (const verb of ['access', 'exists', 'readFile', 'writeFile'])\n"
    "      for (const name of [verb, `${verb}Sync`].filter(name => calls[name]))\n"
    "        calls[name] = new Proxy(calls[name], {apply});\n"
    "}\n"
    "if (/^(pnp[mx]|corepack)/.test(program) && fs.existsSync(`${__dirname}/../node/pnpm.cjs`))\n"
    "  require('../node/pnpm.cjs');\n";

#include "lib/policy/registries/filter.h"
#include "policy_fixture.h"

TestSuite(registries, .init = fixture_start, .fini = fixture_end);

/* The fixture takes each @ for its folder, so these texts have a ^ in its place. */
static void put_settings(const char *path, const char *text)
{
    put_file(path, "");
    AUTO_FCLOSE FILE *file = fopen(placed(path), "w");
    for (text = placed(text); *text; text++)
        fputc(*text == '^' ? '@' : *text, file);
}

static const char *copy_named(const char *name)
{
    vector_foreach (file, &policy.own_files)
        if (file->text && strcmp(basename(file->path), name) == 0)
            return file->text;
    return "";
}

static const char *variable(const char *name)
{
    const struct rule *rule = find_rule(ENV_SET, name);
    return rule ? rule->detail : "";
}

static void use_profiles(void)
{
    for (const char *const *name = WORDS("node", "python", "rust", "go", "java", "ruby", "dotnet"); *name;
         name++)
        vector_push(&request.profiles, copy_text(*name));
}

static const struct sample {
    const char *path, *text, *copy, *kept;
    unsigned line; /* of the registry */
} SAMPLES[] = {
    {"@/home/.npmrc",
     "; SECRET\n^a:registry = \"https://u:SECRET^r.test/\"\n//r.test/:_authToken=SECRET\nsave-exact\n"
     "odd=SECRET\nignore-scripts=true # SECRET\n[part]\nregistry=SECRET\n",
     "npmrc", "@a:registry=https://r.test/\nsave-exact=true\nignore-scripts=true\n", 2},
    {"@/home/.yarnrc",
     "# SECRET\nregistry \"https://r.test\"\n\"//r.test/:_authToken\" SECRET\nstrict-ssl false\n", ".yarnrc",
     "\"registry\" \"https://r.test\"\n\"strict-ssl\" false\n", 2},
    {"@/home/.yarnrc.yml",
     "npmScopes:\n  a:\n    npmAuthToken: SECRET\n    npmRegistryServer: \"${R:-https://r.test}\"\n"
     "npmRegistries: {//r.test: {npmAuthIdent: SECRET}}\nyarnPath: a.js\n",
     ".yarnrc.yml", "npmScopes:\n  a:\n    npmRegistryServer: https://r.test\n", 4},
    {"@/home/.config/pip/pip.conf",
     "[global]\nExtra_Index_URL =\n  https://SECRET^r.test/a\n  https://r.test/b?key=SECRET\nclient-cert: "
     "SECRET\n",
     "pip.conf", "[global]\nextra-index-url = \n https://r.test/a\n https://r.test/b\n", 3},
    {"@/home/.config/uv/uv.toml", "[[index]]\nurl = 'https://u:SEC/RET^r.test'\ndefault = true # SECRET\n",
     "uv.toml", "index = [{url = \"https://r.test\", default = true}]\n", 2},
    {"@/home/.cargo/config.toml",
     "registries.a = { index = \"sparse+https://r.test/\", token = \"\"\"\nSECRET\"\"\" }\n[env]\nA = "
     "'SECRET'\n"
     "[target.'cfg(unix)']\nrustflags = [\n  \"-g\", # SECRET\n]\n",
     "config.toml",
     "registries = {a = {index = \"sparse+https://r.test/\"}}\ntarget = {\"cfg(unix)\" = {rustflags = "
     "[\"-g\"]}}\n",
     1},
    {"@/home/.config/go/env",
     "GOAUTH=SECRET\nGOPROXY=https://u:SE,CRET^r.test|https://SECRET^b.test,direct\n", "go.env",
     "GOPROXY=https://r.test|https://b.test,direct\n", 2},
    {"@/home/.m2/settings.xml",
     "<?xml version='1.0'?><settings><!-- SECRET "
     "--><servers><server><password>SECRET</password></server></servers>\n"
     "<mirrors><mirror><url><![CDATA[https://r.test/]]>a&amp;b</url></mirror></mirrors></settings>",
     "settings.xml",
     "<settings>\n  <mirrors>\n    <mirror>\n      <url>https://r.test/a&amp;b</url>\n    </mirror>\n  "
     "</mirrors>\n"
     "</settings>\n",
     2},
    {"@/home/.gradle/gradle.properties",
     "repoUrl : https\\://r.\\\n  test\nsigning=a\\\n "
     "org.gradle.a=SECRET\norg.gradle.jvmargs=-Dhttp.proxyPassword=SECRET\n",
     "gradle.properties", "repoUrl=https://r.test\n", 1},
    {"@/home/.gemrc", "---\n:sources:\n- https://SECRET^r.test/\n:api_key: SECRET\n", "gemrc",
     ":sources:\n  - https://r.test/\n", 3},
    {"@/home/.bundle/config",
     "BUNDLE_MIRROR__ALL: \"https://r.test\"\nBUNDLE_MIRROR__A__TEST: SECRET\nBUNDLE_BUILD__A__TEST: SECRET\n"
     "BUNDLE_GEM__FURY__IO: SECRET\n",
     "bundler", "BUNDLE_MIRROR__ALL: https://r.test\n", 1},
    {"@/home/.nuget/NuGet/NuGet.Config",
     "<configuration><packageSources><clear/><add key='a' value='https://r.test'/></packageSources>\n"
     "<config><add key='http_proxy.password' value='SECRET'/></config></configuration>",
     "NuGet.Config",
     "<configuration>\n  <packageSources>\n    <clear></clear>\n    <add key=\"a\" "
     "value=\"https://r.test\"></add>\n"
     "  </packageSources>\n</configuration>\n",
     1},
};

Test(registries, each_tool_keeps_its_registry_and_no_secret)
{
    use_profiles();
    for (size_t round = 0; round < 2 * COUNT_OF(SAMPLES); round++) {
        const struct sample *sample = &SAMPLES[round / 2];
        bool from_windows = round % 2;
        AUTO_BUFFER struct buffer text = {0};
        buffer_add_text(&text, from_windows ? "\ufeff" : "");
        for (const char *at = sample->text; *at; at++)
            buffer_format(&text, "%s%c", from_windows && *at == '\n' ? "\r" : "", *at);
        put_settings(sample->path, text.data);
        assert_loads(load());
        cr_expect_not_null(strstr(copy_named(sample->copy), sample->kept), "%s:\n%s", sample->path,
                           copy_named(sample->copy));
        cr_expect_null(strstr(copy_named(sample->copy), "RET"), "%s", sample->path);
        AUTO_FREE char *origin = format_text("%s:%u", placed(sample->path), sample->line);
        assert_rule(NETWORK_ALLOW, "r.test:443");
        cr_expect_str_eq(find_rule(NETWORK_ALLOW, "r.test:443")->origin, origin);
        cr_expect(has_notice("r.test may refuse requests"), "%s", sample->path);
        unlink(placed(sample->path));
    }
}

Test(registries, a_url_loses_its_secrets)
{
    static const char *const ROWS[][2] = {
        {"https://a:b@c@r.test:8/x", "https://r.test:8/x"},
        {"https://r.test:8/@scope/x", "https://r.test:8/@scope/x"},
        {"https://[::1]/@scope", "https://[::1]/@scope"},
        {"https://a:b#c@r.test", "https://r.test"},
        {"ssh://git@r.test/x", "ssh://git@r.test/x"},
        {"https://r.test/aB3dE5gH7jK9mN1pQ2sT4vW6/x", "https://r.test/token-withheld/x"},
        {"https://r.test/priv/0123456789abcdef0123456789abcdef/x", "https://r.test/priv/token-withheld/x"},
        {"https://r.test/auth/01234567-89ab-cdef-0123-456789abcdef", "https://r.test/auth/token-withheld"},
        {"https://r.test/0123456789abcdef0123456789abcdef/auth/x",
         "https://r.test/0123456789abcdef0123456789abcdef/auth/x"},
        {"https://npm-proxy.fury.io/aBcDeFgHiJkLmNoP/me/", "https://npm-proxy.fury.io/token-withheld/me/"},
        {"https://npm-proxy.fury.io/a-long-account-name/", "https://npm-proxy.fury.io/a-long-account-name/"},
        {"a=https://b@r.test c=https://d@s.test", "a=https://r.test c=https://s.test"},
    };
    for (size_t row = 0; row < COUNT_OF(ROWS); row++) {
        AUTO_FREE char *plain = without_url_secrets(ROWS[row][0]);
        cr_expect_str_eq(plain, ROWS[row][1]);
    }
}

Test(registries, only_the_profile_allows_and_only_one_host)
{
    put_settings("@/home/.npmrc", "registry=https://r.test\n^a:registry=https://*.test\n"
                                  "^b:registry=http://169.254.0.1\nproxy=u:SECRET^p.test:3128\n");
    assert_loads(load());
    assert_no_rule(NETWORK_ALLOW, "r.test:443");
    cr_assert_not_null(strstr(copy_named("npmrc"), "registry=https://r.test\n"));
    cr_assert(strings_have(&policy.proxies, "p.test:3128"));
    use_profiles();
    assert_loads(load());
    vector_foreach (rule, &policy.rules)
        if (rule->kind == NETWORK_ALLOW && text_after(rule->origin, placed("@")))
            cr_assert_str_eq(rule->text, "r.test:443");
}

Test(registries, a_file_that_a_sandbox_could_write_opens_no_host_and_gets_no_variable)
{
    use_profiles();
    put_variable("PRIVATE=SECRET");
    put_variable("NPM_CONFIG_USERCONFIG=@/home/other/npmrc");
    put_file("@/home/other/npmrc", "registry=https://r.test/${PRIVATE}\n");
    assert_loads(load());
    assert_rule(NETWORK_ALLOW, "r.test:443");

    put_file("@/home/other/.git/HEAD", "");
    assert_loads(load());
    assert_no_rule(NETWORK_ALLOW, "r.test:443");
    remove_tree(placed("@/home/other/.git"));
    put_flag("write", "~/other");
    assert_loads(load());
    assert_no_rule(NETWORK_ALLOW, "r.test:443");
    cr_assert_null(strstr(copy_named("npmrc"), "SECRET"));
}

Test(registries, a_link_counts_as_each_place_on_its_way)
{
    use_profiles();
    put_file("@/home/dotfiles/.git/HEAD", "");
    put_file("@/home/dotfiles/npmrc", "registry=https://r.test\n");
    cr_assert_eq(symlink("dotfiles/npmrc", placed("@/home/.npmrc")), 0);
    assert_loads(load());
    assert_rule(NETWORK_ALLOW, "r.test:443");

    unlink(placed("@/home/.npmrc"));
    cr_assert_eq(symlink("../home/dotfiles", placed("@/work/way")), 0);
    cr_assert_eq(symlink("../work/way/npmrc", placed("@/home/.npmrc")), 0);
    assert_loads(load());
    assert_no_rule(NETWORK_ALLOW, "r.test:443");
}

Test(registries, what_cannot_apply_is_told_without_its_text)
{
    static const char *const ROWS[][3] = {
        {"@/home/.cargo/config.toml", "\ntoken = \"SECRET\n", "config.toml:2 is not understood as TOML"},
        {"@/home/.yarnrc.yml", "a: b\nc: SECRET\n  d\n", ".yarnrc.yml:2 is not understood as YAML"},
        {"@/home/.m2/settings.xml", "<settings>\n<a>SECRET</b>", "settings.xml:2 is not understood as XML"},
        {"@/home/.pip/pip.conf", "index-url = SECRET", "pip.conf:1 is not understood"},
        {"@/home/.cargo/config", "include = ['a.toml']", "config:1 includes another file"},
        {"@/home/.npmrc/inner", "", ".npmrc cannot be read"},
        {"@/home/.bunfig.toml", "[install]\nregistry = {url = 'https://r.test', token = 'SECRET'}",
         "bunfig.toml:2"},
        {"@/home/.gradle/init.d/a.gradle", "repositories { SECRET }", "a.gradle is a script"},
    };
    for (size_t row = 0; row < COUNT_OF(ROWS); row++) {
        put_file(ROWS[row][0], ROWS[row][1]);
        assert_loads(load());
        cr_expect(has_notice(ROWS[row][2]), "%s", ROWS[row][2]);
    }
    cr_assert_not(has_notice("SECRET"));
}

Test(registries, a_denied_file_is_not_copied)
{
    put_file("@/home/.npmrc", "registry=https://r.test\n");
    put_flag("deny", "~/.npmrc");
    assert_loads(load());
    cr_assert_null(strstr(copy_named("npmrc"), "r.test"));
    cr_assert(has_notice("the policy denies"));
}

Test(registries, a_token_for_the_public_registry_needs_no_notice)
{
    use_profiles();
    put_settings("@/home/.npmrc", "registry=https://registry.npmjs.org/\n//registry.npmjs.org/:_authToken=a\n"
                                  "^a:registry=https://r.test\n");
    assert_loads(load());
    cr_assert_eq(policy.notices.count, 0, "%s", policy.notices.items[0]);
}

Test(registries, a_later_file_wins)
{
    put_file("@/home/.pip/pip.conf", "[global]\nindex-url = https://a.test\nretries = 1\n");
    put_file("@/xdg/pip/pip.conf", "[global]\nindex-url = https://b.test\n");
    put_variable("XDG_CONFIG_HOME=@/xdg");
    assert_loads(load());
    cr_assert_not_null(strstr(copy_named("pip.conf"), "index-url = https://b.test\nretries = 1\n"));
    cr_assert_null(strstr(copy_named("pip.conf"), "a.test"));
}

Test(registries, a_variable_loses_its_password_unless_it_is_kept_by_name)
{
    vector_push(&request.environment, copy_text("PIP_INDEX_URL=https://u:SECRET@r.test/simple"));
    vector_push(&request.environment, copy_text("HTTPS_PROXY=http://u:SECRET@p.test"));
    assert_loads(load());
    cr_assert_str_eq(variable("PIP_INDEX_URL"), "https://r.test/simple");
    cr_assert(has_notice("--env PIP_INDEX_URL"));
    assert_no_rule(ENV_SET, "HTTPS_PROXY");
    put_flag("env", "PIP_*");
    assert_loads(load());
    assert_no_rule(ENV_SET, "PIP_INDEX_URL");
}

Test(registries, the_callers_options_stay)
{
    put_variable("NODE_OPTIONS=--no-warnings");
    put_variable("MAVEN_OPTS=-Dword=SECRET -Xmx1g");
    put_flag("env", "NODE_OPTIONS");
    assert_loads(load());
    cr_assert_not_null(strstr(variable("NODE_OPTIONS"), "preload.cjs --no-warnings"));
    cr_assert_not_null(strstr(variable("MAVEN_OPTS"), "/m2 -Xmx1g"));
}

Test(registries, a_link_in_the_workspace_opens_no_file_that_has_a_certificate)
{
    put_file("@/home/vpn", "SECRET\n-----BEGIN CERTIFICATE-----\nQUJD\n-----END CERTIFICATE-----\n");
    cr_assert_eq(symlink("../home/vpn", placed("@/work/ca.pem")), 0);
    put_variable("SSL_CERT_FILE=@/work/ca.pem");
    assert_loads(load());
    assert_no_rule(FILES_READ, "@/home/vpn");
    cr_assert_str_eq(copy_named(basename(variable("SSL_CERT_FILE"))),
                     "-----BEGIN CERTIFICATE-----\nQUJD\n-----END CERTIFICATE-----\n");
}

Test(registries, a_proxy_with_no_scheme_and_javas_options_lose_their_passwords)
{
    use_profiles();
    vector_push(&request.environment, copy_text("PIP_PROXY=u:SECRET@p.test:3128"));
    put_variable("GRADLE_OPTS=-Xmx1g -Dorg.gradle.project.repoPassword='SEC RET' -Da=\"b  c\"");
    put_variable("JAVA_OPTS=-Djavax.net.ssl.trustStorePassword=changeit");
    assert_loads(load());
    cr_assert_str_eq(variable("PIP_PROXY"), "p.test:3128");
    cr_assert_str_eq(variable("GRADLE_OPTS"), "-Xmx1g -Da=\"b  c\"");
    cr_assert(has_notice("--env GRADLE_OPTS"));
    assert_no_rule(ENV_SET, "JAVA_OPTS");
    put_flag("env", "GRADLE_OPTS");
    assert_loads(load());
    assert_no_rule(ENV_SET, "GRADLE_OPTS");
}

Test(registries, a_password_in_a_database_url_and_a_token_in_a_comment_stay_out)
{
    put_settings("@/home/.m2/settings.xml",
                 "<settings><profiles><profile><properties><a.url>jdbc:oracle:thin:u/SECRET^h:1:x</a.url>"
                 "<b.url>jdbc:oracle:thin:^//h:1/x</b.url></properties></profile></profiles></settings>");
    put_file("@/home/.cargo/config.toml", "# ghp_abcdefghijklmnopqrstuvwxyz0123456789\n[build]\njobs = 2\n");
    assert_loads(load());
    cr_assert_null(strstr(copy_named("settings.xml"), "SECRET"));
    cr_assert_not_null(strstr(copy_named("settings.xml"), "<b.url>"));
    assert_rule(FILES_SECRET, "@/home/.cargo/config.toml");
}

Test(registries, a_version_managers_checkout_is_no_project)
{
    use_profiles();
    put_file("@/home/.nvm/.git/HEAD", "");
    put_file("@/home/.nvm/v1/bin/node", "");
    put_file("@/home/.nvm/v1/etc/npmrc", "registry=https://r.test\n");
    put_variable("NVM_BIN=@/home/.nvm/v1/bin");
    assert_loads(load());
    assert_rule(NETWORK_ALLOW, "r.test:443");
}

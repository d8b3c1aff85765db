#include <criterion/criterion.h>
#include <sys/mman.h>

#include "lib/base/path.h"
#include "lib/vet/git/git.h"

#define START "[core]\n\tbare = false\n[alias]\n\tup = !make\n"

static struct error error;

static int vet(int (*check)(const struct change *, struct error *), const char *path, const char *before,
               const char *after)
{
    error.text[0] = '\0';
    return check(
        &(struct change){path, "/w", {(void *)before, strlen(before)}, {(void *)after, strlen(after)}, NULL},
        &error);
}

static int add(const char *more)
{
    AUTO_FREE char *after = format_text(START "%s", more);
    return vet(vet_git_config, "/w/.git/config", START, after);
}

Test(vet_git, harmless_settings_pass)
{
    const char *harmless[] = {
        "",
        "[user]\nname = Ada\n",
        "[CORE]\r\nAutoCRLF = true\r\n",
        "[branch \"a/b\"]\nremote = o\nmerge = refs/heads/x\n[remote \"o\"]\nurl = example.com:a\n",
        "[remote \"o\"]\nurl = https://example.com/a.git\n",
        "[remote \"o\"]\nurl = git@example.com:a\n",
        "[remote \"o\"]\nurl = ssh://[::1]/a\n",
        "[remote \"o\"]\nurl = ../a.git\n",
        "[submodule \"s\"]\nupdate = rebase\n",
        "[core]\nfsmonitor = false\nfsmonitor\nsharedRepository = 0660\n",
        "[maintenance]\nstrategy = incremental\n",
        "[remote \"o\"]\npromisor = false\n",
        "[filter \"lfs\"]\nprocess = git-lfs filter-process\n",
    };
    for (size_t index = 0; index < COUNT_OF(harmless); index++)
        cr_assert_eq(add(harmless[index]), 0, "%s: %s", harmless[index], error.text);
}

Test(vet_git, any_other_change_is_refused_by_name)
{
    const char *refused[][2] = {
        {"[core]\nfsmonitor = x\n", "core.fsmonitor"},
        {"[Core]hooksPath=x", "core.hookspath"},
        {"[include]\npath = x\n", "include.path"},
        {"[alias]\nup = !make\n", "alias.up"},
        {"[filter.x]\nclean = y\n", "filter.x.clean"},
        {"[remote \"o\"]\nurl = ext::sh -c x\n", "remote.o.url"},
        {"[remote \"o\"]\nurl = odd://x\n", "remote.o.url"},
        {"[remote \"o\"]\nurl = ssh://-oProxyCommand=x/y\n", "remote.o.url"},
        {"[remote \"x.fetch\"]\nuploadpack = y\n", "uploadpack"},
        {"[submodule \"s\"]\nupdate = !x\n", "submodule.s.update"},
        {"[core]\nworktree = /home/ada\n", "core.worktree"},
        {"[user]\nname = a # \\\n[core]\npager = x\n", "core.pager"},
        {"[core]\nsharedRepository = 0666\n", "core.sharedrepository"},
        {"[core]\npager = cat | x\n", "core.pager"},
        {"[extensions]\nrefStorage = files:///home\n", "extensions.refstorage"},
        {"[maintenance \"prefetch\"]\nenabled\n", "maintenance.prefetch.enabled"},
        {"[filter \"lfs\"]\nprocess = git-lfs filter-process | x\n", "filter.lfs.process"},
        {"[remote \"o\"]\nurl = https://example.com/a\npromisor\n", "remote.o.url"},
        {"[remote \"o\"]\nurl = https://example.com/a\npartialCloneFilter = \n", "remote.o.url"},
        {"[remote \"o\"]\npromisor = 2\n", "remote.o.promisor"},
        {"[user\n", "line 5"},
    };
    for (size_t index = 0; index < COUNT_OF(refused); index++)
        cr_assert(add(refused[index][0]) < 0 && strstr(error.text, refused[index][1]), "%s: %s",
                  refused[index][0], error.text);
    cr_assert_lt(vet(vet_git_config, "/w/.git/config", START, "[core]\nbare = false\n"), 0);
    cr_assert_not_null(strstr(error.text, "alias.up"));
}

/* NULL if it is left as it is. */
static char *amend(const char *before, const char *after)
{
    AUTO_BUFFER struct buffer amended = {0};
    const struct change change = {"/w/.git/modules/s/config",
                                  "/w",
                                  {(void *)before, strlen(before)},
                                  {(void *)after, strlen(after)},
                                  NULL};
    amend_and_vet_git_config(&change, &amended, &error);
    return amended.length ? TAKE(amended.data, NULL) : NULL;
}

Test(vet_git, pushing_is_off_while_a_branch_names_no_remote)
{
    const char *path = "/w/.git/modules/s/config";
    const char *named = "[branch \"a\"]\nremote = \"b\\\" # c\"";
    AUTO_FREE char *off = amend("", named);
    cr_assert_lt(vet(vet_git_config, path, "", named), 0);
    cr_assert_eq(vet(vet_git_config, path, "", off), 0, "%s", off);
    cr_assert_null(amend("", off));
    cr_assert_lt(vet(vet_git_config, path, off, named), 0);
    AUTO_FREE char *again = amend(off, named);
    cr_assert_str_eq(again, off);
    AUTO_FREE char *defined = format_text("%s[remote \"b\\\" # c\"]\nurl = example.com:a\n", off);
    AUTO_FREE char *on = amend(off, defined);
    cr_assert_null(strstr(on, "pushInsteadOf"));
}

Test(vet_git, a_submodules_new_work_tree_is_saved_only_as_a_comment)
{
    const char *path = "/w/.git/modules/s/config";
    const char *named = "[core]\n\tworktree = ../../../s\n";
    AUTO_FREE char *amended = amend("", "[core]\n#\tworktree = ../../../old\n\tworktree = ../../../s\n");
    cr_assert_str_eq(amended, "[core]\n#\tworktree = ../../../s\n");
    cr_assert_eq(vet(vet_git_config, path, "", amended), 0);
    cr_assert_lt(vet(vet_git_config, path, "", named), 0);
    cr_assert_null(amend(named, named));
    cr_assert_eq(vet(vet_git_config, path, named, named), 0);
    cr_assert_eq(vet(vet_git_config, path, named, ""), 0);
    const char *refused[] = {"../../../../s", "/home", "../../hooks", "../../../s/../../x",
                             "../../../../wider"};
    for (size_t index = 0; index < COUNT_OF(refused); index++) {
        AUTO_FREE char *after = format_text("[core]\n\tworktree = %s\n", refused[index]);
        cr_assert_null(amend("", after), "%s", refused[index]);
        cr_assert_lt(vet(vet_git_config, path, "", after), 0, "%s", refused[index]);
    }
}

Test(vet_git, an_address_has_a_host_only_where_every_reader_agrees)
{
    const char *hosts[][2] = {
        {"https://a.test/x", "a.test:443"},
        {"http://user:word@a.test", "a.test:80"},
        {"git@a.test:x/y", "a.test:22"},
        {"ssh://git@a.test:2222/x", "a.test:2222"},
        {"git://a.test/x", "a.test:9418"},
        {"b.test:x@a.test:y", "b.test:22"},
        {"https://a.test#@b.test/", ""},
        {"https://a.test\\@b.test/", ""},
        {"https://a.test:1@x@b.test/", ""},
        {"ssh://a.test/@[b.test]/x", ""},
        {"ssh://a.test/@%5Bb.test%5D/x", ""},
        {"ssh://b.test%2f@a.test/x", ""},
        {"./a.test:x", ""},
        {"file://a.test/x", ""},
    };
    for (size_t index = 0; index < COUNT_OF(hosts); index++) {
        AUTO_FREE char *host = git_address_host(hosts[index][0]);
        cr_assert(strcmp(host ?: "", hosts[index][1]) == 0, "%s: %s", hosts[index][0], host);
    }
}

Test(vet_git, a_pointer_leads_only_to_a_guarded_folder)
{
    const char *allowed[] = {"", "gitdir: ../.git/modules/s\n", "gitdir: /w/.git/worktrees/x\n",
                             "gitdir: /w/a.git\n", "gitdir: ./.bare\n"};
    const char *refused[] = {"gitdir: evil\n",
                             "gitdir: .git/modules/a.git/logs\n",
                             "gitdir: ../.git/modules/../../evil\n",
                             "gitdir: .git/objects\n",
                             "gitdir: a.git/modules/\n",
                             "gitdir: a.git\nb.git\n",
                             "gitdir: evil/x.gitx\n",
                             "\n"};
    for (size_t index = 0; index < COUNT_OF(allowed); index++)
        cr_assert_eq(vet(vet_git_pointer, "/w/s/.git", "", allowed[index]), 0, "%s", allowed[index]);
    for (size_t index = 0; index < COUNT_OF(refused); index++)
        cr_assert_lt(vet(vet_git_pointer, "/w/s/.git", "", refused[index]), 0, "%s", refused[index]);
    cr_assert_eq(vet(vet_git_pointer, "/w/.git", "", "gitdir: a.git\n"), 0);
    cr_assert_lt(vet(vet_git_pointer, "/w/.git", "", "gitdir: a.git/modules/s\n"), 0);
    cr_assert_eq(vet(vet_git_pointer, "/w/.git/worktrees/x/commondir", "", "../..\n"), 0);
    cr_assert_lt(vet(vet_git_pointer, "/w/.git/worktrees/x/commondir", "", "../../..\n"), 0);
}

Test(vet_git, a_hook_may_only_call_git_lfs)
{
    const char *complaints[] = {"echo >&2 \"\\nIt's (not) there.\\n\"",
                                "printf >&2 \"\\n%s\\n\\n\" \"Gone.\"",
                                "echo >&2 \"$(x)\"",
                                "echo >&2 \"`x`\"",
                                "echo >&2 \"\"; x \"\"",
                                "echo >&2 \"\\\"",
                                "x \"\""};
    const char *path = "/w/.git/hooks/pre-push";
    for (size_t index = 0; index < COUNT_OF(complaints); index++) {
        AUTO_FREE char *hook = format_text(
            "#!/bin/sh\ncommand -v git-lfs >/dev/null 2>&1 || { %s; exit 2; }\ngit lfs pre-push \"$@\"\n",
            complaints[index]);
        AUTO_FREE char *longer = format_text("%sx\n", hook);
        cr_assert_eq(vet(vet_git_lfs_hook, path, "", hook) == 0, index < 2, "%s", hook);
        cr_assert_lt(vet(vet_git_lfs_hook, path, "", longer), 0);
        cr_assert_lt(vet(vet_git_lfs_hook, path, "#!/bin/sh\nmake check\n", hook), 0);
    }
}

/* Each key on a line, or NULL if git refuses the text. */
static char *keys_by_git(const struct buffer *text)
{
    AUTO_CLOSE int file = memfd_create("config", 0);
    cr_assert_eq(write_whole(file, text->data, text->length), 0);
    AUTO_FREE char *command =
        format_text("cd / && git config -f /proc/self/fd/%d --no-includes --name-only -l 2>&1", file);
    // NOLINTNEXTLINE(cert-env33-c)
    FILE *git = popen(command, "r");
    cr_assert_not_null(git);
    char keys[4096] = "";
    keys[fread(keys, 1, sizeof keys - 1, git)] = '\0';
    return pclose(git) == 0 ? copy_text(keys) : NULL;
}

Test(vet_git, the_parser_finds_the_keys_that_git_does)
{
    static const char *const PIECES[] = {
        "[a]",       "[A.b]",
        "[a \"B\"]", "[a \"\\\"]\"]",
        "k",         "K-1 = v",
        "k=\"v#\"",  "k = v \\\n",
        "\n",        "\n",
        "\n",        "\n",
        "\r\n",      " ",
        "\t",        "# c",
        "; \\",      "\\",
        "\"",        "=",
        "\r",        "[",
        "]",         "\v",
        "\\n",       "k = \"\\\r\n\"",
    };
    unsigned accepted = 0;
    for (unsigned round = 1; round <= 600; round++) {
        unsigned seed = round;
        AUTO_BUFFER struct buffer text = {0};
        buffer_add_text(&text, round % 7 ? "[s]\n" : "\xef\xbb\xbf[s]\n");
        for (int count = 2 + rand_r(&seed) % 6; count > 0; count--)
            buffer_add_text(&text, PIECES[rand_r(&seed) % COUNT_OF(PIECES)]);
        CLEANUP(git_settings_clear) git_settings settings = {0};
        bool parsed = git_config_parse((struct blob){text.data, text.length}, &settings) == 0;
        AUTO_FREE char *expected = keys_by_git(&text);
        cr_assert_eq(parsed, expected != NULL, "%s", text.data);
        AUTO_BUFFER struct buffer keys = {0};
        buffer_cut(&keys, 0);
        vector_foreach (setting, &settings)
            buffer_format(&keys, "%s\n", setting->key);
        cr_assert(!parsed || strcmp(keys.data, expected) == 0, "%s\ngives %s, not %s", text.data, keys.data,
                  expected);
        accepted += parsed;
    }
    cr_assert_gt(accepted, 100);
}

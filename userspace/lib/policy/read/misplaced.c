#include "lib/policy/read/misplaced.h"

#include "lib/base/suggest.h"
#include "lib/policy/read/load.h"

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

/* These are looked up one by one, because a workspace may be too large to list. */
const char *const MISNAMED_WORKSPACE_POLICIES[] = {".agentguard.yml", ".agentguard.json", ".agentguard.toml",
                                                   ".agentguard.yaml.txt", NULL};

struct search {
    const char *wanted;
    int (*open)(const char *path, int flags);
    const strings *read; /* the files that were read, perhaps because a flag or `extends` named them */
    strings *notices;
    struct error *error;
    int result;
};

static int open_here(const char *path, int flags)
{
    return open(path, flags);
}

static bool identify(const struct search *search, const char *path, struct stat *status)
{
    AUTO_CLOSE int fd = search->open(path, O_PATH | O_CLOEXEC);
    return fd >= 0 && fstat(fd, status) == 0 && S_ISREG(status->st_mode);
}

static bool is_unread(const struct search *search, const char *path)
{
    struct stat found, other;
    if (!identify(search, path, &found))
        return false;
    vector_foreach (file, search->read)
        if (identify(search, *file, &other) && found.st_dev == other.st_dev && found.st_ino == other.st_ino)
            return false;
    return true;
}

static bool is_missing(const struct search *search)
{
    return !identify(search, search->wanted, &(struct stat){0});
}

static void refuse(struct search *search, const char *path)
{
    if (search->result == 0 && is_unread(search, path))
        search->result = fail(search->error, EINVAL, "%s would be ignored, since only %s is read; %s", path,
                              search->wanted,
                              is_missing(search) ? "move it there" : "merge it into that file, or remove it");
}

/* It may be kept for --policy, or belong to another tool. */
static void doubt(struct search *search, const char *path)
{
    if (search->notices && is_unread(search, path) && is_missing(search))
        vector_push(
            search->notices,
            format_text("%s is not read; if it is meant as the policy, move it to %s", path, search->wanted));
}

static void look_for(struct search *search, const char *folder, const char *const names[],
                     typeof(refuse) *judge)
{
    for (; folder && *names; names++) {
        AUTO_FREE char *path = path_from(folder, *names);
        judge(search, path);
    }
}

static bool is_among(const char *word, const char *const words[])
{
    while (*words && strcmp(*words, word) != 0)
        words++;
    return *words;
}

/* In lower case, less its padding and endings. NULL for a name such as policy.yaml.bak, which is set aside.
 */
static char *stem_of(const char *name)
{
    AUTO_FREE char *stem = copy_text(name + strspn(name, ". "));
    char *end = stem;
    for (char *at = stem; *at; at++)
        if (*at != ' ')
            *end++ = (char)tolower((unsigned char)*at);
    *end = '\0';
    for (char *dot; (dot = strrchr(stem, '.')); *dot = '\0')
        if (!is_among(dot + 1, LIST("", "yaml", "yml", "yam", "ymal", "json", "toml", "conf", "txt")))
            return NULL;
    return TAKE(stem, NULL);
}

/* A name that only adds to the right one, as policy2 does, is on purpose. */
static bool is_mistyped(const char *stem, const char *right)
{
    struct suggestion suggestion = {.typed = stem};
    suggestion_offer(&suggestion, right);
    return suggestion.best && suggestion.distance == 1 && !strstr(stem, right);
}

/* Looks through the wanted file's folder, which is agentguard's own, and beside that folder. */
static void search_own_folder(struct search *search)
{
    const char *name = strrchr(search->wanted, '/') + 1;
    AUTO_FREE char *folder = format_text("%.*s", (int)(name - 1 - search->wanted), search->wanted);
    AUTO_FREE char *right = stem_of(name);
    int fd = search->open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        AUTO_FREE char *stem = stem_of(entry->d_name);
        AUTO_FREE char *path = path_from(folder, entry->d_name);
        if (!stem || strcmp(entry->d_name, name) == 0)
            continue;
        if (strcmp(stem, right) == 0 || (is_mistyped(stem, right) && is_missing(search)))
            refuse(search, path);
        else if (is_among(stem, LIST("agentguard", "config", "settings", "policies", "rules", "default")))
            doubt(search, path);
    }
    if (listing)
        closedir(listing);
    for (const char *const *ending = LIST(".yaml", ".yml"); search->notices && *ending; ending++) {
        AUTO_FREE char *beside = format_text("%s%s", folder, *ending);
        refuse(search, beside);
    }
}

int misplaced_check_policy(const struct policy_request *request, const char *system_policy,
                           struct policy *policy, struct error *error)
{
    struct search search = {system_policy, open_on_host, &policy->files, &policy->notices, error, 0};
    search_own_folder(&search);

    AUTO_FREE char *user_policy = path_from(policy->home, USER_POLICY);
    search.open = open_here;
    search.wanted = user_policy;
    search_own_folder(&search);
    look_for(&search, policy->home,
             LIST(WORKSPACE_POLICY, ".agentguard.yml", ".agentguard/policy.yaml", ".agentguard/policy.yml"),
             refuse);
    /* A sandbox could have put a file there, if that is in its workspace. */
    const char *config = request_variable(request, "XDG_CONFIG_HOME");
    if (config && config[0] == '/')
        look_for(&search, config, LIST("agentguard/policy.yaml", "agentguard/policy.yml"),
                 path_within(config, policy->workspace) ? doubt : refuse);
    AUTO_FREE char *settings = path_from(policy->home, CONFIG_FOLDER "/daemon.yaml");
    if (is_unread(&search, settings))
        vector_push(&policy->notices,
                    format_text("%s is not read; the daemon's settings belong in /etc/agentguard", settings));

    AUTO_FREE char *workspace_policy = path_from(policy->workspace, WORKSPACE_POLICY);
    search.wanted = workspace_policy;
    look_for(&search, policy->workspace, MISNAMED_WORKSPACE_POLICIES, refuse);
    look_for(&search, policy->workspace,
             LIST(".agentguard", "agentguard.yaml", "agentguard.yml", ".agentguard/policy.yaml"), doubt);
    return search.result;
}

int misplaced_check_settings(const char *path, struct error *error)
{
    const strings read = {(char *[]){(char *)path}, 1, 1};
    struct search search = {path, open_here, &read, NULL, error, 0};
    search_own_folder(&search);
    return search.result;
}

#include "lib/yaml/misnamed.h"

#include "lib/base/suggest.h"

static int open_path(const struct misnamed_search *search, const char *path, int flags)
{
    return search->on_host ? open_on_host(path, flags | O_CLOEXEC) : open(path, flags | O_CLOEXEC);
}

static bool identify(const struct misnamed_search *search, const char *path, struct stat *status)
{
    AUTO_CLOSE int fd = open_path(search, path, O_PATH);
    return fd >= 0 && fstat(fd, status) == 0 && S_ISREG(status->st_mode);
}

bool misnamed_is_unread(const struct misnamed_search *search, const char *path)
{
    struct stat found, other;
    if (!identify(search, path, &found))
        return false;
    vector_foreach (file, search->read)
        if (identify(search, *file, &other) && found.st_dev == other.st_dev && found.st_ino == other.st_ino)
            return false;
    return true;
}

static bool is_missing(const struct misnamed_search *search)
{
    return !identify(search, search->wanted, &(struct stat){0});
}

void misnamed_refuse(struct misnamed_search *search, const char *path)
{
    if (search->result == 0 && misnamed_is_unread(search, path))
        search->result = fail(search->error, EINVAL, "%s would be ignored, since only %s is read; %s", path,
                              search->wanted,
                              is_missing(search) ? "move it there" : "merge it into that file, or remove it");
}

void misnamed_mention(struct misnamed_search *search, const char *path)
{
    if (search->notices && misnamed_is_unread(search, path) && is_missing(search))
        vector_push(
            search->notices,
            format_text("%s is not read; if it is meant as the policy, move it to %s", path, search->wanted));
}

/* In lower case, less its padding and endings. NULL for a name that is set aside, as policy.yaml.bak is. */
static char *stem_of(const char *name)
{
    AUTO_FREE char *stem = copy_text(name + strspn(name, ". "));
    char *end = stem;
    for (char *at = stem; *at; at++)
        if (*at != ' ')
            *end++ = (char)tolower((unsigned char)*at);
    *end = '\0';
    for (char *dot; (dot = strrchr(stem, '.')); *dot = '\0')
        if (!words_have(WORDS("", "yaml", "yml", "yam", "ymal", "json", "toml", "conf", "txt"), dot + 1))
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

void misnamed_search_folder(struct misnamed_search *search)
{
    const char *name = basename(search->wanted);
    AUTO_FREE char *folder = path_folder(search->wanted);
    AUTO_FREE char *right = stem_of(name);
    int fd = open_path(search, folder, O_RDONLY | O_DIRECTORY);
    AUTO_CLOSEDIR DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        AUTO_FREE char *stem = stem_of(entry->d_name);
        AUTO_FREE char *path = path_from(folder, entry->d_name);
        if (!stem || strcmp(entry->d_name, name) == 0)
            continue;
        if (strcmp(stem, right) == 0 || (is_mistyped(stem, right) && is_missing(search)))
            misnamed_refuse(search, path);
        else if (words_have(WORDS("agentguard", "config", "settings", "policies", "rules", "default"), stem))
            misnamed_mention(search, path);
    }
    for (const char *const *ending = WORDS(".yaml", ".yml"); search->notices && *ending; ending++) {
        AUTO_FREE char *beside = format_text("%s%s", folder, *ending);
        misnamed_refuse(search, beside);
    }
}

int misnamed_check(const char *path, struct error *error)
{
    const strings read = {(char *[]){(char *)path}, 1, 1};
    struct misnamed_search search = {.wanted = path, .read = &read, .error = error};
    misnamed_search_folder(&search);
    return search.result;
}

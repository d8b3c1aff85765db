#include "lib/policy/compile/links.h"

#include "lib/policy/pattern.h"

#define LINKS_FOLLOWED_MAX 256
/* So that a start does not grow with the size of a folder. */
#define NAMES_LISTED_MAX 256

struct name_facts {
    char *target;  /* of a link */
    strings links; /* the names of those in this folder */
    bool exists;
    bool listed;
};

struct walk {
    struct links *links;
    const struct rule *rule;
    strings *found;
    struct interner seen;
};

/* The pointer is valid until the next call. */
static struct name_facts *facts_of(struct links *links, const struct buffer *path)
{
    uint32_t number = intern(&links->paths, path->data, path->length);
    if (number == links->facts.count) {
        char target[PATH_MAX];
        ssize_t length = readlink(path->data, target, sizeof target);
        struct name_facts facts = {.exists = length > 0 || errno == EINVAL};
        facts.target = length > 0 ? format_text("%.*s", (int)length, target) : NULL;
        vector_push(&links->facts, facts);
    }
    return &links->facts.items[number];
}

static const strings *links_in(struct links *links, const struct buffer *path)
{
    struct name_facts *facts = facts_of(links, path);
    DIR *folder = facts->listed ? NULL : opendir(path->data);
    facts->listed = true;
    const struct dirent *entry;
    for (int seen = 0; folder && seen < NAMES_LISTED_MAX && (entry = readdir(folder)); seen++)
        if (entry->d_type == DT_LNK ||
            (entry->d_type == DT_UNKNOWN && strspn(entry->d_name, ".") < strlen(entry->d_name)))
            vector_push(&facts->links, copy_text(entry->d_name));
    if (folder)
        closedir(folder);
    return &facts->links;
}

static bool is_writable(const struct policy *policy, const char *folder)
{
    vector_foreach (rule, &policy->rules) {
        if (rule->kind != FILES_WRITE && rule->kind != FILES_TEMP)
            continue;
        /* A home that lies in a temp folder is not one that a sandbox made. */
        if (rule->kind == FILES_TEMP && path_within(folder, policy->home) &&
            pattern_covers(rule->text, policy->home))
            continue;
        CLEANUP(strings_clear) strings patterns = {0};
        pattern_expand(rule->text, &patterns);
        vector_foreach (pattern, &patterns)
            if (pattern_covers(*pattern, folder))
                return true;
    }
    return path_within(folder, policy->workspace);
}

/* Any project may have been a workspace. Home and the likes of /etc never were, even if git tracks them. */
static bool lies_in_project(const struct policy *policy, const char *folder)
{
    AUTO_FREE char *above = copy_text(folder);
    for (char *last; (last = strrchr(above, '/')) && last != above && strcmp(above, policy->home) != 0;
         *last = '\0') {
        AUTO_FREE char *git = path_from(above, ".git");
        if (access(git, F_OK) == 0)
            return true;
    }
    return false;
}

static bool may_be_planted(const struct policy *policy, const char *link, const char *folder)
{
    struct stat status;
    if (policy->uid != 0 && lstat(link, &status) == 0 && status.st_uid == 0)
        return false;
    if (!*folder || path_within(link, "/etc") || path_within(link, "/usr"))
        return path_within(link, policy->workspace);
    return is_writable(policy, folder) || lies_in_project(policy, folder);
}

static bool follows_every_link(const struct rule *rule)
{
    return rule_restricts(rule->kind) || rule->kind == ROUTINE_READ || rule->kind == ROUTINE_WRITE ||
           rule->kind == FILES_RUNS_LATER;
}

/* A history file that leads to /dev/null must not close that, and no link may close the workspace. */
static bool is_too_wide(const struct policy *policy, const char *pattern)
{
    return (path_within(pattern, "/dev") && !path_within(pattern, "/dev/shm")) ||
           pattern_covers(pattern, policy->workspace);
}

/* Takes the last name off `path`, and moves it along the leading ".." of the link's target. */
static const char *climb(struct buffer *path, size_t folder_length, const char *target)
{
    buffer_cut(path, target[0] == '/' ? 0 : folder_length);
    for (;;) {
        target += strspn(target, "/");
        size_t dots = strspn(target, ".");
        if (dots == 0 || dots > 2 || (target[dots] && target[dots] != '/'))
            return target;
        if (dots == 2 && path->length > 0)
            buffer_cut(path, strrchr(path->data, '/') - path->data);
        target += dots;
    }
}

static void add_found(struct walk *walk, const char *link, const char *pattern)
{
    if (survey_is_too_costly(walk->links->survey) ||
        intern(&walk->seen, pattern, strlen(pattern)) < walk->found->count)
        return;
    survey_charge(walk->links->survey, link, pattern);
    vector_push(walk->found, copy_text(pattern));
}

/* `links->path` is the link, and `rest` is what the pattern says after it. */
static void follow(struct walk *walk, size_t folder_length, const char *target, const char *rest)
{
    struct policy *policy = walk->links->policy;
    struct buffer *path = &walk->links->path;
    AUTO_FREE char *folder = format_text("%.*s", (int)folder_length, path->data);
    bool restricts = follows_every_link(walk->rule);
    if (!restricts && may_be_planted(policy, path->data, folder)) {
        if (walk->rule->layer != LAYER_BUILTIN)
            vector_push(&policy->notices,
                        format_text("%s: %s is a link that a sandbox could have made, so it is not followed; "
                                    "name the real path",
                                    walk->rule->origin, path->data));
        return;
    }
    /* Only the kernel knows where a ".." after other names leads. */
    AUTO_FREE char *real = strstr(target, "/.") && restricts ? realpath(path->data, NULL) : NULL;
    AUTO_FREE char *link = copy_text(path->data);
    target = climb(path, folder_length, real ?: target);
    AUTO_BUFFER struct buffer pattern = {0};
    pattern_add_literal(&pattern, path->data);
    buffer_add_text(&pattern, "/");
    pattern_add_literal(&pattern, target);
    buffer_add_text(&pattern, rest);
    if (!(restricts && is_too_wide(policy, pattern.data)))
        add_found(walk, link, pattern.data);
}

static void follow_links_in(struct walk *walk, const char *name_pattern)
{
    struct buffer *path = &walk->links->path;
    AUTO_FREE char *folder = copy_text(path->data);
    CLEANUP(strings_clear) strings names = strings_copy(links_in(walk->links, path));
    vector_foreach (name, &names) {
        if (!pattern_covers(name_pattern, *name))
            continue;
        buffer_cut(path, 0);
        buffer_format(path, "%s/%s", folder, *name);
        const char *target = facts_of(walk->links, path)->target;
        if (target)
            follow(walk, strlen(folder), target, "");
    }
}

/* The commonest name that a wildcard matches, such as ".git" for "*.git". It needs no listing. */
static void add_shortest_match(struct buffer *path, const struct segment *segment)
{
    for (size_t at = 0; at < segment->length; at++)
        if (segment->text[at] != '*' && segment->text[at] != '\\')
            buffer_add(path, &segment->text[at], 1);
}

static bool is_surveyed(enum rule_kind kind)
{
    return kind == FILES_DENY || kind == FILES_PROTECT || kind == FILES_SECRET;
}

/* Walks the pattern's names as far as they exist, up to the first link. */
static void walk_pattern(struct walk *walk, const char *rest)
{
    struct links *links = walk->links;
    struct buffer *path = &links->path;
    enum rule_kind kind = walk->rule->kind;
    bool lists = is_surveyed(kind) || kind == FILES_EXPOSE;
    buffer_cut(path, 0);
    if (strncmp(rest, "/**/", 4) == 0 && !is_surveyed(kind))
        buffer_add_text(path, links->policy->workspace);
    else if (strncmp(rest, "/**/", 4) == 0)
        return;

    struct segment segment;
    while (pattern_next(&rest, &segment)) {
        size_t folder_length = path->length;
        if (segment.kind == SEGMENT_ANY_DEPTH)
            continue;
        if (segment.kind == SEGMENT_WILDCARD && !*rest && lists && folder_length > 0) {
            follow_links_in(walk, segment.text);
            return;
        }
        buffer_add_text(path, "/");
        (segment.kind == SEGMENT_LITERAL ? segment_add_name : add_shortest_match)(path, &segment);
        /* Links there lead to whoever asks. */
        if (path->length == folder_length + 1 || strcmp(path->data, "/proc") == 0)
            return;
        const struct name_facts *facts = facts_of(links, path);
        if (facts->target)
            follow(walk, folder_length, facts->target, rest);
        if (facts->target || !facts->exists)
            return;
    }
    /* Dotfile managers and hook installers link the files of a folder one by one. */
    if ((kind == FILES_DENY || kind == FILES_PROTECT) && path->length > 0 && !path_within(path->data, "/sys"))
        follow_links_in(walk, "*");
}

static bool is_excepted(const struct walk *walk, const char *link)
{
    vector_foreach (rule, &walk->links->policy->rules) {
        if (rule->kind != FILES_EXCEPT || strcmp(rule->origin, walk->rule->origin) != 0)
            continue;
        CLEANUP(strings_clear) strings patterns = {0};
        pattern_expand(rule->text, &patterns);
        /* An exception for a name says nothing of what lies in a folder of that name. */
        AUTO_FREE char *folder = path_folder(link);
        vector_foreach (pattern, &patterns)
            if (pattern_covers(*pattern, link) &&
                (strcmp(strrchr(*pattern, '/'), "/**") == 0 || !pattern_covers(*pattern, folder)))
                return true;
    }
    return false;
}

/* What the pattern says after the link, if the link is one of its names or lies in the folder that it names.
 */
static const char *rest_after(const struct walk *walk, const char *pattern, const char *link)
{
    AUTO_FREE char *above = path_folder(link);
    struct segment segment;
    for (const char *rest = strstr(pattern, "/**/"); pattern_next(&rest, &segment);) {
        AUTO_FREE char *start = format_text("%.*s", (int)(rest - pattern), pattern);
        if (!pattern_covers(start, link))
            return NULL;
        if (segment.kind != SEGMENT_ANY_DEPTH && !pattern_covers(start, above))
            return rest;
    }
    *(strrchr(above, '/') ?: above) = '\0';
    return walk->rule->kind != FILES_SECRET && !pattern_covers(pattern, above) ? "" : NULL;
}

/* The link's own path is added too, so that the folders above it cannot be moved away from its target. */
static void add_surveyed_links(struct walk *walk, const char *pattern)
{
    const char *floating = strstr(pattern, "/**/");
    if (!floating || !is_surveyed(walk->rule->kind))
        return;
    /* A path that matches holds this text, which rules out most links at little cost. */
    floating += strspn(floating, "/*?");
    AUTO_FREE char *text = format_text("%.*s", (int)strcspn(floating, "/*?\\"), floating);
    vector_foreach (link, &walk->links->survey->links) {
        const char *rest = strstr(*link, text) ? rest_after(walk, pattern, *link) : NULL;
        if (!rest || is_excepted(walk, *link))
            continue;
        AUTO_BUFFER struct buffer literal = {0};
        pattern_add_literal(&literal, *link);
        buffer_add_text(&literal, rest);
        add_found(walk, *link, literal.data);
    }
}

void links_follow(struct links *links, const struct rule *rule, const char *pattern, strings *more)
{
    struct walk walk = {.links = links, .rule = rule, .found = more};
    add_surveyed_links(&walk, pattern);
    size_t most = 2 * more->count + LINKS_FOLLOWED_MAX;
    walk_pattern(&walk, pattern);
    for (size_t done = 0; done < more->count && done < most; done++)
        walk_pattern(&walk, more->items[done]);
    interner_clear(&walk.seen);
}

void links_clear(struct links *links)
{
    vector_foreach (facts, &links->facts) {
        free(facts->target);
        strings_clear(&facts->links);
    }
    free(links->facts.items);
    interner_clear(&links->paths);
    buffer_free(&links->path);
}

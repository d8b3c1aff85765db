/* Reads one source of rules, which is a file or a built-in profile, with those that it extends. */
#include "lib/base/escape.h"
#include "lib/base/scan.h"
#include "lib/base/suggest.h"
#include "lib/policy/read/agent.h"
#include "lib/policy/read/loader.h"

#define BUILTIN(class, name, text) {class, name, text, sizeof(text) - 1},

const struct builtin BUILTINS[] = {
#include "builtin.inc"
    {0},
};

const struct builtin *builtin_find(const char *name)
{
    for (const struct builtin *builtin = BUILTINS; builtin->name; builtin++)
        if (strcmp(builtin->name, name) == 0)
            return builtin;
    return NULL;
}

int find_profile(const char *name, const struct builtin **profile, struct error *error)
{
    *profile = builtin_find(name);
    if (*profile && (*profile)->class != BUILTIN_DEFAULTS)
        return 0;
    struct suggestion suggestion = {.typed = name};
    AUTO_BUFFER struct buffer names = {0};
    for (const struct builtin *builtin = BUILTINS; builtin->name; builtin++) {
        if (builtin->class == BUILTIN_DEFAULTS)
            continue;
        suggestion_offer(&suggestion, builtin->name);
        buffer_format(&names, "%s%s", names.length ? ", " : "", builtin->name);
    }
    if (suggestion.best)
        return fail(error, EINVAL, "unknown profile \"%s\"; did you mean \"%s\"?", name, suggestion.best);
    return fail(error, EINVAL, "unknown profile \"%.80s\"; the profiles are %s", name, names.data);
}

int load_builtin(struct loader *loader, const struct builtin *builtin)
{
    struct rule_source source = {LAYER_BUILTIN, loader->source.asked_in, .ignored = loader->source.ignored};
    /* An untrusted source loads only the restrictions, so the profile is not there yet for later ones. */
    if (builtin->class != BUILTIN_DEFAULTS && !source.ignored) {
        if (!strings_have(&loader->policy->profiles, builtin->name))
            vector_push(&loader->policy->profiles, copy_text(builtin->name));
        else if (builtin->class == BUILTIN_AGENTS)
            return 0;
        if (builtin->class == BUILTIN_AGENTS)
            imply_install_rules(loader, builtin->name);
    }
    return read_source(loader, source, builtin->name, (struct blob){(void *)builtin->text, builtin->size},
                       true);
}

/* A container has no say in the machine's policy, or in one that root names for it. */
static bool lies_on_host(enum layer layer)
{
    return layer == LAYER_SYSTEM || layer == LAYER_FILE;
}

static int add_to_snapshot(struct loader *loader, enum layer layer, const char *folder, const char *path)
{
    AUTO_BUFFER struct buffer content = {0};
    typeof(read_host_file) *read_file = lies_on_host(layer) ? read_host_file : read_regular_file;
    int result = loader->replaying ? -ENOENT : read_file(path, DOCUMENT_BYTES_MAX, &content);
    if (result == -EFBIG)
        return fail(loader->error, result, "%s: a policy file may have at most %d bytes", path,
                    DOCUMENT_BYTES_MAX);
    if (result == -EINVAL)
        return fail(loader->error, result, "%s: a policy must be a regular file, not a pipe or a device",
                    path);
    if (result < 0)
        return fail_system(loader->error, result, "cannot read the policy %s", path);
    AUTO_FREE char *real_path = realpath(path, NULL);
    struct policy_file file = {
        layer, true, strlen(folder), path, real_path ?: path, {content.data, content.length}};
    if (layer == LAYER_WORKSPACE && !loader->trusting)
        file.trusted = trust_holds(loader->policy->home, folder, &file);
    snapshot_add(loader->snapshot, &file);
    return 0;
}

static int find_policy_file(struct loader *loader, enum layer layer, const char *folder, const char *path,
                            struct policy_file *file)
{
    if (loader->policy->files.count == POLICY_FILES_MAX)
        return fail(loader->error, E2BIG, "a policy may be made of at most %d files", POLICY_FILES_MAX);
    while (!snapshot_find(loader->snapshot, layer, folder, path, file))
        TRY(add_to_snapshot(loader, layer, folder, path));
    return 0;
}

static void note_untrusted(struct loader *loader, const char *folder, const char *path)
{
    AUTO_BUFFER struct buffer command = {0};
    buffer_add_text(&command, "agentguard trust");
    if (strcmp(folder, loader->start) != 0) {
        buffer_add_text(&command, " --workspace ");
        buffer_add_quoted(&command, folder);
    }
    policy_add_notice(loader->policy,
                      "%s is not trusted as it stands, so its restrictions apply and its grants are "
                      "ignored; read it, then run `%s`",
                      path, command.data);
}

static int load_content(struct loader *loader, struct rule_source source, const char *path,
                        const struct policy_file *file, bool may_be_empty)
{
    vector_push(&loader->policy->files, copy_text(path));
    add_own_rule(loader, FILES_PROTECT, path);
    unsigned ignored = 0;
    bool is_above = !path_within(source.folder, loader->policy->workspace);
    source.keeps_asks = is_above && file->trusted && (!source.ignored || source.keeps_asks);
    if (!source.ignored && (!file->trusted || is_above))
        source.ignored = &ignored;
    AUTO_FREE char *real_path = copy_text(file->real_path);
    source.real_path = real_path;
    TRY(read_source(loader, source, path, file->content, may_be_empty));
    if (ignored && !is_above)
        note_untrusted(loader, source.folder, path);
    return 0;
}

/* `verify` takes a relative path from the workspace, so those from `first` on are made to count from
 * `folder`. */
static void anchor_tests(struct loader *loader, size_t first, const char *folder)
{
    struct policy *policy = loader->policy;
    for (size_t index = first; index < policy->tests.count && strcmp(folder, policy->workspace); index++) {
        struct expectation *test = &policy->tests.items[index];
        AUTO_FREE char *word = first_word(test->target);
        bool is_path = words_have(WORDS("read", "write"), test->action) ||
                       (strcmp(test->action, "exec") == 0 ? strchr(word, '/') != NULL : word[0] == '.');
        if (is_path && word[0] != '~') {
            AUTO_FREE char *written = test->target;
            test->target = path_from(folder, written);
        }
    }
}

static bool is_named(const struct policy_request *request, const char *path)
{
    vector_foreach (file, &request->files)
        if (is_one_file(path, *file))
            return true;
    return false;
}

/* Whether a layer that need not have a file has one. A link that dangles is a mistake, and so counts. */
static bool has_file(const struct loader *loader, enum layer layer, const char *base, const char *path)
{
    if (loader->replaying)
        return snapshot_find(loader->snapshot, layer, base, path, &(struct policy_file){0});
    struct stat status;
    if ((lies_on_host(layer) ? lstat_host : lstat)(path, &status) == 0)
        return layer != LAYER_WORKSPACE || strcmp(base, loader->start) != 0 ||
               !is_named(loader->request, path);
    if (errno != EACCES || layer != LAYER_USER)
        return errno != ENOENT && errno != ENOTDIR;
    /* A home that the user cannot enter holds no policy of theirs, but a folder that sudo made may. */
    AUTO_FREE char *folder = path_from(loader->policy->home, CONFIG_FOLDER);
    return lstat(folder, &status) == 0;
}

int load_file(struct loader *loader, enum layer layer, const char *folder, const char *path)
{
    if (layer != LAYER_FILE && !has_file(loader, layer, folder, path))
        return 0;
    struct policy_file file = {0};
    TRY(find_policy_file(loader, layer, folder, path, &file));
    struct rule_source source = {layer, layer, folder, .firm = layer == LAYER_SYSTEM};
    size_t tests = loader->policy->tests.count;
    TRY(load_content(loader, source, path, &file, layer != LAYER_FILE));
    anchor_tests(loader, tests, folder);
    return 0;
}

/* The item is a profile, or a file's path from the folder of the file that is being read. */
static int load_extension(struct yaml_reader *reader, const struct yaml_node *item)
{
    struct loader *loader = reader->context;
    struct error *error = loader->error;
    if (!strpbrk(item->text, "/.")) {
        const struct builtin *profile;
        if (++loader->extensions > POLICY_EXTENSIONS_MAX)
            return REJECT(reader, item, "more than %d profiles", POLICY_EXTENSIONS_MAX);
        if (find_profile(item->text, &profile, error) < 0)
            return REJECT(reader, item, "%s", error->text);
        return load_builtin(loader, profile);
    }

    AUTO_FREE char *expanded = NULL;
    int result = expand_value(&loader->places, item->text, &expanded, error);
    if (result < 0)
        return REJECT(reader, item, result == -ENOENT ? "$%s is not set" : "%s", error->text);
    AUTO_FREE char *folder = path_folder(loader->source.real_path);
    AUTO_FREE char *path = path_from(folder, text_after(expanded, "./") ?: expanded);
    struct policy_file file = {.real_path = path};
    if (find_policy_file(loader, loader->source.layer, loader->source.folder, path, &file) < 0)
        return REJECT(reader, item, "%s", error->text);
    for (const struct rule_source *open = &loader->source; open && open->real_path; open = open->extended_by)
        if (strcmp(open->real_path, file.real_path) == 0)
            return REJECT(reader, item, "%s extends itself", path);
    return load_content(loader, loader->source, path, &file, false);
}

static int read_extends(struct yaml_reader *reader, const struct yaml_key *key, const struct yaml_node *list)
{
    TRY(check_list(reader, key, list));
    vector_foreach (item, &list->children)
        TRY(load_extension(reader, *item));
    return 0;
}

static int read_version(struct yaml_reader *reader, const struct yaml_key *key, const struct yaml_node *value)
{
    if (strcmp(value->text, "1") != 0)
        return REJECT(reader, value, "this agentguard reads only policies with \"%s: 1\"", key->name);
    return 0;
}

static int check_name(struct yaml_reader *reader, const struct yaml_key *key, const struct yaml_node *value)
{
    return value->type == NODE_TEXT ? 0 : REJECT(reader, value, "%s takes one piece of text", key->name);
}

static int read_firm(struct yaml_reader *reader, const struct yaml_key *key, const struct yaml_node *value)
{
    struct loader *loader = reader->context;
    int on = read_switch(reader, key, value);
    loader->source.firm |= on > 0;
    return on;
}

static int read_mode(struct yaml_reader *reader, const struct yaml_key *key, const struct yaml_node *value)
{
    struct loader *loader = reader->context;
    int audit = read_choice(reader, key, value, WORDS("enforce", "audit"));
    if (audit == 0 || (audit == 1 && may_grant(loader)))
        loader->policy->audit = audit;
    return audit;
}

/* A later layer cannot take the demand back. */
static int read_backend(struct yaml_reader *reader, const struct yaml_key *key, const struct yaml_node *value)
{
    struct loader *loader = reader->context;
    int lsm = read_choice(reader, key, value, WORDS("any", "bpf-lsm"));
    loader->policy->demands_lsm |= lsm > 0;
    return lsm;
}

/* In this order, a file's own settings follow what it extends. */
static const struct yaml_key TOP_KEYS[] = {
    {"version", .read = read_version},
    {"name", check_name, .hidden = true},
    {"extends", .read = read_extends},
    {"firm", read_firm, .hidden = true},
    {"mode", .read = read_mode},
    {"backend", .read = read_backend},
    {"state", yaml_read_section, .keys = STATE_KEYS, .hidden = true},
    {"agent", yaml_read_section, .keys = AGENT_KEYS, .hidden = true},
    {"files", yaml_read_section, .keys = FILES_KEYS},
    {"network", yaml_read_section, .keys = NETWORK_KEYS},
    {"exec", yaml_read_section, .keys = EXEC_KEYS},
    {"env", yaml_read_section, .keys = ENV_KEYS},
    {"routine", read_routine, .keys = ROUTINE_KEYS, .hidden = true},
    {"limits", yaml_read_section, .keys = LIMIT_KEYS},
    {"undo", read_undo, .keys = UNDO_KEYS, .unhinted = true},
    {"asks", yaml_read_section, .keys = ASK_KEYS},
    {"terminal", yaml_read_section, .keys = TERMINAL_KEYS},
    {"secrets", read_secrets, .keys = SECRET_KEYS, .unhinted = true},
    {"tests", yaml_read_section, .keys = TEST_KEYS, .unhinted = true},
    {0},
};

int read_source(struct loader *loader, struct rule_source source, const char *name, struct blob text,
                bool may_be_empty)
{
    static const struct yaml_key TOP = {"a policy", .keys = TOP_KEYS};
    CLEANUP(document_clear) struct document document;
    TRY(document_parse(name, text, &document, loader->error));
    if (!may_be_empty && document.roots.count == 0)
        return fail(loader->error, EINVAL, "%s:1:1: the policy is empty; the smallest one is \"version: 1\"",
                    name);
    bool is_builtin = source.layer == LAYER_BUILTIN;
    struct yaml_reader reader = {&document, &TOP, loader, loader->error, is_builtin};
    vector_foreach (root, &document.roots) {
        if (!is_builtin && root != document.roots.items)
            return REJECT(&reader, *root, "a policy file holds one document; remove the --- line above this");
        struct yaml_node **named = yaml_find(*root, "name");
        AUTO_FREE char *group = is_builtin ? format_text("builtin:%s", named ? named[1]->text : name) : NULL;
        const struct rule_source outer = TAKE(loader->source, source);
        loader->source.extended_by = &outer;
        loader->source.group = group;
        const char *outer_base = TAKE(loader->places.base, source.folder ?: loader->places.workspace);
        int result = yaml_read_section(&reader, &TOP, *root);
        loader->places.base = outer_base;
        loader->source = outer;
        TRY(result);
    }
    return 0;
}

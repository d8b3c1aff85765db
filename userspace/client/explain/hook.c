#include "client/explain/hook.h"

#include "client/explain/fix.h"
#include "lib/base/json_bytes.h"
#include "lib/compiled_policy/routine.h"

#define TARGETS_MAX 32
#define WORD_ENDS " \t\r\n'\"`()<>,;|"

struct hook {
    struct policy_context context;
    const char *sandbox;
    bool is_file_tool;
    strings checked;
    struct buffer reasons;
};

void hook_allow_for_saving(const struct policy_context *context, struct explanation *explanation)
{
    struct stat status;
    AUTO_FREE char *folder = path_folder(explanation->target[0] == '/' ? explanation->target : "/");
    if (strcmp(explanation->action, "write") != 0 || !explanation->flags ||
        !strstr(explanation->flags, "--write ") ||
        (stat(explanation->target, &status) == 0 ? !S_ISREG(status.st_mode) : access(folder, F_OK) < 0))
        return;
    CLEANUP(fix_clear) struct fix fix = {0};
    fix_add(&fix, FILES_WRITE, explanation->target, ".tmp.*");
    if (strstr(explanation->flags, "--expose "))
        fix_add(&fix, FILES_EXPOSE, explanation->target, ".tmp.*");
    struct buffer flags = {0};
    buffer_format(&flags, "%s ", explanation->flags);
    fix_describe(&fix, &(struct fix_context){.home = context->home}, &flags);
    free(TAKE(explanation->flags, flags.data));
}

/* Whether it is refused. */
static bool check(struct hook *hook, const char *action, const char *target)
{
    AUTO_FREE char *key = format_text("%s %s", action, target);
    if (strings_have(&hook->checked, key) || hook->checked.count >= TARGETS_MAX)
        return true;
    vector_push(&hook->checked, TAKE(key, NULL));
    CLEANUP(explanation_clear) struct explanation explanation;
    struct error error;
    if (explanation_make(&hook->context, action, (char *[]){(char *)target, NULL}, &explanation, &error) <
            0 ||
        (explanation_permits(&explanation) && !explanation.vetted))
        return false;
    if (hook->is_file_tool)
        hook_allow_for_saving(&hook->context, &explanation);
    /* A shell complains of ~/.bashrc before each command. */
    if (hook->is_file_tool ||
        !routine_covers(hook->context.compiled->files, "bash", ROUTINE_READ, explanation.target))
        explanation_describe(&explanation, hook->sandbox, &hook->reasons);
    return true;
}

static void check_urls(struct hook *hook, const char *text)
{
    AUTO_FREE char *words = copy_text(text);
    for (char *rest = words, *word; (word = strsep(&rest, WORD_ENDS));) {
        if (text_after(word, "http") && strstr(word, "://"))
            check(hook, "connect", word);
    }
}

/* A message names the program first and the file last, and seldom says what was tried on it. */
static void check_message(struct hook *hook, char *line)
{
    const char *path = NULL;
    for (char *word; (word = strsep(&line, WORD_ENDS ":"));) {
        if (strpbrk(word, "/.") && word[strlen(word) - 1] != '.' && !text_after(word, "//"))
            path = word;
    }
    if (path && !check(hook, "read", path))
        check(hook, "write", path);
}

static void check_output(struct hook *hook, const char *output)
{
    AUTO_FREE char *lines = copy_text(output);
    for (char *rest = lines, *line; (line = strsep(&rest, "\n"));) {
        if (strcasestr(line, "permission denied") || strstr(line, "EACCES"))
            check_message(hook, line);
    }
    check_urls(hook, output);
}

json_t *hook_answer(const struct policy_context *context, const char *sandbox, const json_t *input)
{
    struct hook hook = {.context = *context, .sandbox = sandbox};
    if (json_get_text(input, "cwd")[0] == '/')
        hook.context.directory = json_get_text(input, "cwd");
    const json_t *arguments = json_object_get(input, "tool_input");
    const char *file = json_get_text(arguments, "file_path");
    hook.is_file_tool = *file;
    if (*file)
        check(&hook, strcmp(json_get_text(input, "tool_name"), "Read") == 0 ? "read" : "write", file);
    else
        check_output(&hook, json_get_text(input, "error"));
    check_urls(&hook, json_get_text(arguments, "url"));
    check_urls(&hook, json_get_text(arguments, "command"));
    strings_clear(&hook.checked);

    AUTO_FREE char *reasons = hook.reasons.data;
    if (!reasons)
        return NULL;
    return json_pack(
        "{s{ss ss+}}", "hookSpecificOutput", "hookEventName", json_get_text(input, "hook_event_name"),
        "additionalContext",
        "This session runs in an agentguard sandbox, which refuses the following. Trying again will "
        "not help. Work without it, or ask the user to apply the fix.\n",
        reasons);
}

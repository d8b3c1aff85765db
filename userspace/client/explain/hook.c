#include "client/explain/hook.h"

#include "lib/compiled_policy/routine.h"

#define TARGETS_MAX 32
#define WORD_ENDS " \t\r\n'\"`()<>,;|"

struct inquiry {
    struct court court;
    const char *sandbox;
    bool reports_routine;
    strings asked;
    struct buffer reasons;
};

/* Whether it is refused. */
static bool inquire(struct inquiry *inquiry, const char *action, const char *target)
{
    AUTO_FREE char *question = format_text("%s %s", action, target);
    if (strings_have(&inquiry->asked, question) || inquiry->asked.count >= TARGETS_MAX)
        return true;
    vector_push(&inquiry->asked, TAKE(question, NULL));
    CLEANUP(ruling_clear) struct ruling ruling;
    struct error error;
    if (ruling_make(&inquiry->court, action, (char *[]){(char *)target, NULL}, &ruling, &error) < 0 ||
        ruling_permits(&ruling))
        return false;
    /* A shell complains of ~/.bashrc before each command. */
    if (inquiry->reports_routine ||
        !routine_covers(inquiry->court.compiled->files, "bash", ROUTINE_READ, ruling.target))
        ruling_describe(&ruling, inquiry->sandbox, &inquiry->reasons);
    return true;
}

static void inquire_into_urls(struct inquiry *inquiry, const char *text)
{
    AUTO_FREE char *words = copy_text(text);
    for (char *rest = words, *word; (word = strsep(&rest, WORD_ENDS));) {
        if (strncmp(word, "http", strlen("http")) == 0 && strstr(word, "://"))
            inquire(inquiry, "connect", word);
    }
}

/* A message names the program first and the file last, and seldom says what was tried on it. */
static void inquire_into_message(struct inquiry *inquiry, char *line)
{
    const char *path = NULL;
    for (char *word; (word = strsep(&line, WORD_ENDS ":"));) {
        if (strpbrk(word, "/.") && word[strlen(word) - 1] != '.' && strncmp(word, "//", 2) != 0)
            path = word;
    }
    if (path && !inquire(inquiry, "read", path))
        inquire(inquiry, "write", path);
}

static void inquire_into_output(struct inquiry *inquiry, const char *output)
{
    AUTO_FREE char *lines = copy_text(output);
    for (char *rest = lines, *line; (line = strsep(&rest, "\n"));) {
        if (strcasestr(line, "permission denied") || strstr(line, "EACCES"))
            inquire_into_message(inquiry, line);
    }
    inquire_into_urls(inquiry, output);
}

static const char *text_of(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key)) ?: "";
}

json_t *hook_answer(const struct court *court, const char *sandbox, const json_t *input)
{
    struct inquiry inquiry = {.court = *court, .sandbox = sandbox};
    if (text_of(input, "cwd")[0] == '/')
        inquiry.court.directory = text_of(input, "cwd");
    const json_t *arguments = json_object_get(input, "tool_input");
    const char *file = text_of(arguments, "file_path");
    inquiry.reports_routine = *file;
    if (*file)
        inquire(&inquiry, strcmp(text_of(input, "tool_name"), "Read") == 0 ? "read" : "write", file);
    else
        inquire_into_output(&inquiry, text_of(input, "error"));
    inquire_into_urls(&inquiry, text_of(arguments, "url"));
    inquire_into_urls(&inquiry, text_of(arguments, "command"));
    strings_clear(&inquiry.asked);

    AUTO_FREE char *reasons = inquiry.reasons.data;
    if (!reasons)
        return NULL;
    return json_pack(
        "{s{ss ss+}}", "hookSpecificOutput", "hookEventName", text_of(input, "hook_event_name"),
        "additionalContext",
        "This session runs in an agentguard sandbox, which refuses the following. Trying again will "
        "not help. Work without it, or ask the user to apply the fix.\n",
        reasons);
}

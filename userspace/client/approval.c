#include "client/approval.h"

#include <termios.h>

#include "client/commands.h"
#include "client/daemon_request.h"
#include "lib/base/escape.h"
#include "lib/base/json_bytes.h"

/* Keys are ignored for this long after a question appears, so that none was meant for something else. */
#define SETTLE_MICROSECONDS 500000
#define RECHECK_MILLISECONDS 1000

static const char *text_of(const json_t *question, const char *key)
{
    return json_string_value(json_object_get(question, key)) ?: "";
}

static json_int_t number_of(const json_t *question, const char *key)
{
    return json_integer_value(json_object_get(question, key));
}

int approval_list(json_t *questions, struct error *error)
{
    return client_gather(json_pack("{ss}", "do", "questions"), "questions", questions, error);
}

void approval_show(const json_t *question)
{
    AUTO_FREE char *rule = json_to_bytes(json_object_get(question, "rule"));
    AUTO_FREE char *shown = escape_text(rule ?: "");
    printf("%s %lld: %s  [%s, %lld s left]\n", text_of(question, "sandbox"), number_of(question, "request"),
           text_of(question, "act"), shown, number_of(question, "seconds"));
}

static int write_approval(const json_t *answer, struct error *error)
{
    CLEANUP(user_clear) struct user user = {0};
    AUTO_FREE char *folder = json_to_bytes(json_object_get(answer, "folder"));
    if (!folder || !user_from_json(json_object_get(answer, "user"), &user))
        return fail(error, EBADMSG, "the supervisor's answer makes no sense");
    if (geteuid() == 0 && user_become(&user, error) < 0)
        return -EPERM;
    AUTO_FREE char *path = path_from(folder, text_of(answer, "key"));
    /* Only the name counts. The content tells the user what removing it would take back. */
    AUTO_FCLOSE FILE *file = make_folders(folder, 0700) == 0 ? fopen(path, "we") : NULL;
    if (!file || fprintf(file, "%s\n", text_of(answer, "act")) < 0 || fflush(file) != 0)
        return fail_system(error, errno, "approved for this run alone, because %s cannot be written", path);
    return 0;
}

/* In a child, because root writes it as the sandbox's user. */
static int remember(const json_t *answer)
{
    struct error error;
    int status;
    fflush(stdout);
    pid_t child = fork();
    if (child == 0)
        _exit(write_approval(answer, &error) < 0 ? complain_of(&error) : EXIT_SUCCESS);
    return child > 0 && waitpid(child, &status, 0) == child && status == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

int approval_send(const char *sandbox, uint64_t number, enum approval answer, bool json)
{
    struct error error;
    AUTO_REPLY struct reply reply = NO_REPLY;
    json_t *request = json_pack("{ss so sI si}", "do", "answer", "name", json_from_bytes(sandbox), "request",
                                (json_int_t)number, "answer", answer);
    if (client_ask_owner(request, &reply, &error) < 0)
        return complain_of(&error);
    if (json && json_dumpf(reply.json, stdout, JSON_COMPACT | JSON_ENSURE_ASCII) == 0)
        putchar('\n');
    else
        printf("%s: %s\n", answer == APPROVAL_NO ? "rejected" : "approved", text_of(reply.json, "act"));
    return answer == APPROVAL_ALWAYS ? remember(reply.json) : EXIT_SUCCESS;
}

/* The first held call that matches, or NULL. With `same`, only that very one matches. */
static json_t *find_question(const char *pattern, const json_t *same)
{
    struct error ignored;
    json_auto_t *questions = json_array();
    approval_list(questions, &ignored);
    for (size_t i = 0; i < json_array_size(questions); i++) {
        json_t *each = json_array_get(questions, i);
        if (same ? !strcmp(text_of(each, "id"), text_of(same, "id")) &&
                       number_of(each, "request") == number_of(same, "request")
                 : !*pattern || fnmatch(pattern, text_of(each, "sandbox"), 0) == 0)
            return json_incref(each);
    }
    return NULL;
}

/* In the order of enum approval. */
static const char KEYS[] = "nyra";

/* One of KEYS, the interrupt character, or zero if the question has gone. */
static char read_key(const json_t *question, char interrupt)
{
    for (char key;;) {
        if (poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, RECHECK_MILLISECONDS) <= 0) {
            json_auto_t *still = find_question("", question);
            if (!still)
                return 0;
        } else if (read(STDIN_FILENO, &key, 1) != 1 || key == interrupt) {
            return interrupt;
        } else if (key && strchr(KEYS, key)) {
            return key;
        }
    }
}

static void prompt(const json_t *question)
{
    struct termios usual = {0};
    tcgetattr(STDIN_FILENO, &usual);
    struct termios single_keys = usual;
    single_keys.c_lflag &= ~(tcflag_t)(ICANON | ECHO | ISIG);
    single_keys.c_cc[VMIN] = 1;
    printf("\a\n");
    approval_show(question);
    fflush(stdout);
    usleep(SETTLE_MICROSECONDS);
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &single_keys);
    printf("Allow it? [y] once  [r] for this run  [a] always  [n] no\n");
    fflush(stdout);
    char key = read_key(question, (char)usual.c_cc[VINTR]);
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &usual);
    if (!key)
        puts("It is no longer held.");
    else if (strchr(KEYS, key))
        approval_send(text_of(question, "id"), number_of(question, "request"), strchr(KEYS, key) - KEYS,
                      false);
    else
        raise(SIGINT);
}

void approval_prompt(const char *pattern)
{
    for (json_t *question; (question = find_question(pattern, NULL)); json_decref(question))
        prompt(question);
}

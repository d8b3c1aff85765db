#include "client/workspace.h"

#include "client/child.h"
#include "lib/base/user.h"
#include "lib/policy/workspace.h"

#define ACCEPT_ADVICE "; if that is as it should be, run `agentguard trust --repository`"

/* Both folders lie at or above the current one, so their lengths name them. */
struct choice {
    enum belonging belonging;
    size_t top;
    size_t outermost;
};

static struct choice examine(const char *folder, const char *given_home)
{
    AUTO_FREE char *home = realpath(given_home, NULL) ?: copy_text(given_home);
    AUTO_FREE char *top = repository_around_folder(folder, home), *outermost = outermost_top(folder, home);
    bool is_above = top && strcmp(top, folder) != 0;
    return (struct choice){is_above ? folder_belonging(folder, top, home) : FOLDER_IS_APART,
                           strlen(top ?: folder), strlen(outermost)};
}

/* Root must not run git in a user's repository. */
static int examine_as_user(const struct policy_request *request, struct choice *choice, struct error *error)
{
    CLEANUP(child_wait) struct child child = {.pipes = {-1}};
    if (child_fork(&child, PIPE_OUTPUT) < 0)
        return fail_system(error, errno, "cannot start a process");
    if (child.pid == 0) {
        struct user user;
        user_look_up(request->uid, &user);
        if (user_become(&user, error) < 0)
            _exit(EXIT_FAILURE);
        *choice = examine(request->directory, request->home);
        _exit(write_whole(STDOUT_FILENO, choice, sizeof *choice) < 0);
    }
    AUTO_CLOSE int answer = TAKE(child.pipes[STDOUT_FILENO], -1);
    struct choice told;
    if (TEMP_FAILURE_RETRY(read(answer, &told, sizeof told)) != sizeof told)
        return fail(error, EIO, "cannot look for the repository as user %u; give --workspace", request->uid);
    *choice = told;
    return 0;
}

static char *notice_of(enum belonging belonging, const char *top)
{
    switch (belonging) {
    case FOLDER_BELONGS:
        return format_text("the workspace is all of %s (--workspace . keeps to this folder)", top);
    case FOLDER_WAS_A_TOP:
        return format_text("%s stays closed, since this folder was in a repository of its own" ACCEPT_ADVICE,
                           top);
    case FOLDER_TOP_IS_NEW:
        return format_text("%s stays closed, since a sandbox could have made its repository" ACCEPT_ADVICE,
                           top);
    default:
        return NULL;
    }
}

int workspace_choose(struct policy_request *request, struct error *error)
{
    const char *folder = request->directory;
    struct choice choice = {FOLDER_IS_APART, strlen(folder), strlen(folder)};
    if (request->uid == geteuid())
        choice = examine(folder, request->home);
    else if (geteuid() == 0)
        TRY(examine_as_user(request, &choice, error));
    AUTO_FREE char *top = copy_start(folder, choice.top);
    request->notice = notice_of(choice.belonging, top);
    request->outermost = copy_start(folder, choice.outermost);
    if (choice.belonging == FOLDER_BELONGS) {
        request->start = request->workspace;
        request->workspace = TAKE(top, NULL);
    }
    return 0;
}

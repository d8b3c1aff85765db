
#include "client/explain/learn.h"
#include "client/commands.h"
#include "client/daemon_request.h"
#include "client/events/reader.h"
#include "client/policy_view.h"
#include "client/run/launch.h"
#include "client/run/wrapper.h"

static int study(struct learned *learned, int events, struct error *error)
{
    CLEANUP(reader_clear) struct reader reader = {.fd = events};
    struct event event;
    ssize_t result = lseek(events, 0, SEEK_SET) < 0 ? -errno : 1;
    while (result > 0) {
        result = reader_fill(&reader);
        while (reader_next(&reader, &event))
            learned_add(learned, &event);
    }
    return result < 0 ? fail_system(error, (int)result, "cannot read the events") : 0;
}

/* Takes over `events`. */
static int print_learned(struct options *options, int events, struct error *error)
{
    TRY(policy_view_become_user(options, error));
    AUTO_FREE char *home = resolve_path(options->request.home);
    AUTO_FREE char *workspace = resolve_path(options->request.workspace);
    CLEANUP(learned_clear) struct learned learned = {.home = home, .workspace = workspace};
    TRY(study(&learned, events, error));
    json_auto_t *policy = learned_policy(&learned, &options->request);
    AUTO_BUFFER struct buffer text = {0};
    learned_write(&learned, policy, &text);
    if (options->json)
        print_json(json_incref(policy));
    else
        fputs(text.data, stdout);
    if (learned.withheld.count)
        complain("the policy does not grant all that the command tried; its comments say what is left out");
    if (learned.lost)
        complain("%" PRIu64
                 " events were lost, so the policy may be incomplete; run learn again with it as --policy",
                 learned.lost);
    return 0;
}

static int learn(struct options *options, struct error *error)
{
    if (!options->operand_count)
        return fail(error, EINVAL, "give a command, as in: agentguard learn -- make test > policy.yaml");
    if (options->request.events)
        return fail(error, EINVAL,
                    "learn reads the events itself; use `run --audit --events FILE` to keep them");
    int events = memfd_create("events", MFD_CLOEXEC);
    if (events < 0)
        return fail_system(error, errno, "cannot keep the events");
    options->request.audit = true;
    options->quiet = true;
    int status = wrapper_run(
        options,
        &(struct wrapper_spec){.argv = options->operands, .events = events, .output = STDERR_FILENO});
    /* With no event, not even that of its start, there was no sandbox. */
    int result = lseek(events, 0, SEEK_END) > 0 ? print_learned(options, events, error) : 0;
    fflush(stdout);
    return result < 0 ? result : launch_imitate(status);
}

int command_learn(int argc, char **argv)
{
    struct error error;
    CLEANUP(options_clear) struct options options = {0};
    int result = options_parse(argc, argv, OPERANDS_COMMAND, NULL, &options, &error);
    if (result == 0)
        result = learn(&options, &error);
    if (result >= 0)
        return result;
    complain_of(&error);
    return EXIT_OWN_FAILURE;
}

#include "client/events/listing.h"

#include <getopt.h>

#include "client/commands.h"
#include "client/events/ocsf.h"
#include "lib/events/event.h"

enum {
    OPTION_FILTER = 256,
    OPTION_FORMAT,
    OPTION_JSON,
    OPTION_OWN,
};

static int set_format(struct listing *listing, const char *name, struct error *error)
{
    static const char *const names[] = {
        [FORMAT_TEXT] = "text", [FORMAT_JSON] = "json", [FORMAT_OCSF] = "ocsf"};
    int index = name_index(names, COUNT_OF(names), name);
    if (index < 0)
        return fail(error, EINVAL, "--format: '%s' is not one of text, json, ocsf", name);
    listing->format = (enum listing_format)index;
    return 0;
}

int listing_parse(int argc, char **argv, const char *own_flag, struct listing *listing, struct error *error)
{
    const struct option options[] = {
        {"sandbox", required_argument, NULL, OPTION_FILTER},
        {"kind", required_argument, NULL, OPTION_FILTER},
        {"verdict", required_argument, NULL, OPTION_FILTER},
        {"severity", required_argument, NULL, OPTION_FILTER},
        {"since", required_argument, NULL, OPTION_FILTER},
        {"format", required_argument, NULL, OPTION_FORMAT},
        {"json", no_argument, NULL, OPTION_JSON},
        {own_flag, no_argument, NULL, OPTION_OWN},
        {0},
    };
    int result = 0;
    optind = 0;
    for (int option, index; result == 0 && (option = getopt_long(argc, argv, ":", options, &index)) != -1;) {
        if (option == OPTION_FILTER)
            result = filter_set(&listing->filter, options[index].name, optarg, error);
        else if (option == OPTION_FORMAT || option == OPTION_JSON)
            result = set_format(listing, option == OPTION_JSON ? "json" : optarg, error);
        else if (option == OPTION_OWN)
            listing->own_flag = true;
        else if (option == ':')
            result = fail(error, EINVAL, "%s needs a value", argv[optind - 1]);
        else if (optopt > 0 && optopt < OPTION_FILTER)
            result = fail(error, EINVAL, "%s has no option -%c; try --help", argv[0], optopt);
        else
            result = fail(error, EINVAL, "%s has no option %s; try --help", argv[0], argv[optind - 1]);
    }
    listing->operands = argv + optind;
    listing->colour = display_wants_colour(STDOUT_FILENO);
    gethostname(listing->host, sizeof listing->host - 1);

    /* Every file of every user's log is open at once. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    return result;
}

void listing_clear(struct listing *listing)
{
    buffer_free(&listing->line);
}

bool listing_wants(struct listing *listing, const struct event *event)
{
    if (filter_accepts(&listing->filter, event))
        return true;
    if (event->kind == KIND_LOST && event->severity > SEVERITY_INFO) {
        struct filter wider = listing->filter;
        wider.kinds = wider.verdicts = 0;
        wider.severity = SEVERITY_INFO;
        listing->unshown_losses += filter_accepts(&wider, event) ? event->count : 0;
    }
    return false;
}

void listing_print(struct listing *listing, const struct event *event)
{
    buffer_cut(&listing->line, 0);
    if (listing->format == FORMAT_JSON)
        event_to_line(event, &listing->line);
    else if (listing->format == FORMAT_OCSF)
        event_to_ocsf(event, listing->host, &listing->line);
    else
        display_row(event, listing->with_date, listing->colour, &listing->line);
    fwrite(listing->line.data, 1, listing->line.length, stdout);
}

void listing_admit_gaps(struct listing *listing, uint64_t damaged_lines, uint64_t newer_lines)
{
    fflush(stdout);
    if (listing->unshown_losses)
        complain("lost events, which might have matched: %lu", TAKE(listing->unshown_losses, 0));
    if (damaged_lines)
        complain("lines left out because they are cut short or are not events: %lu", damaged_lines);
    if (newer_lines)
        complain("lines left out because a later version of agentguard wrote them: %lu", newer_lines);
}

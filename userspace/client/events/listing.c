#include "client/events/listing.h"

#include "client/events/events.h"
#include "client/output.h"

struct listing listing_start(const struct options *options, bool with_date)
{
    struct listing listing = {options, with_date, .colour = display_wants_colour(STDOUT_FILENO)};
    gethostname(listing.host, sizeof listing.host - 1);
    /* Every file of every user's log is open at once. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    return listing;
}

bool listing_wants(struct listing *listing, const struct event *event)
{
    if (filter_accepts(&listing->options->filter, event))
        return true;
    if (event->kind == KIND_LOST && event->severity > SEVERITY_INFO) {
        struct filter wider = listing->options->filter;
        wider.kinds = wider.verdicts = 0;
        wider.severity = SEVERITY_INFO;
        listing->unshown_losses += filter_accepts(&wider, event) ? event->count : 0;
    }
    return false;
}

void listing_print(struct listing *listing, const struct event *event)
{
    buffer_cut(&listing->line, 0);
    if (listing->options->format == FORMAT_JSON)
        event_to_line(event, &listing->line);
    else if (listing->options->format == FORMAT_OCSF)
        event_to_ocsf(event, listing->host, &listing->line);
    else
        display_row(event, listing->with_date, listing->colour, &listing->line);
    fwrite(listing->line.data, 1, listing->line.length, stdout);
}

void listing_report_gaps(struct listing *listing, uint64_t damaged_lines, uint64_t newer_lines)
{
    fflush(stdout);
    if (listing->unshown_losses)
        complain("lost events, which might have matched: %lu", TAKE(listing->unshown_losses, 0));
    if (damaged_lines)
        complain("lines left out because they are cut short or are not events: %lu", damaged_lines);
    if (newer_lines)
        complain("lines left out because a later version of agentguard wrote them: %lu", newer_lines);
}

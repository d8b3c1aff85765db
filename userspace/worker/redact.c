/* Takes the secrets out of events. That means parsing command lines and URLs, which root must not do.
 */
#include "lib/redact/redact.h"
#include "lib/compiled_policy/commands_query.h"
#include "lib/events/pack.h"
#include "worker/jobs.h"

/* In the place of the sandbox's name, an event brings the fingerprint of a value to hide, if there is one. */
int job_redact(struct job_input *, struct error *)
{
    static struct buffer packed, text, answer;
    for (struct event event;;) {
        ssize_t size = recv(WORKER_CHANNEL, buffer_room(&packed, PACKED_EVENT_MAX), PACKED_EVENT_MAX, 0);
        buffer_cut(&packed, MAX(size, 0));
        if (!event_unpack(&packed, &event))
            return 0;
        const char *applet =
            event.names_applet && !event.interpreter
                ? commands_applet(event.target, (struct blob){(char *)event.argv, event.argv_length})
                : NULL;
        if (applet)
            event.interpreter = TAKE(event.target, applet);
        AUTO_STRINGS strings storage = {0};
        if (event.sandbox)
            redact_value_in_event(&event, event.sandbox, &storage);
        redact_event(&event, &text);
        event_pack(&event, &answer);
        TRY(write_whole(WORKER_CHANNEL, answer.data, answer.length));
        buffer_cut(&packed, 0);
    }
}

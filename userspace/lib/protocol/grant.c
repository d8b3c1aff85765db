#include "lib/protocol/grant.h"

#include "lib/base/clock.h"
#include "lib/base/escape.h"
#include "lib/base/json_bytes.h"

static struct grant *find(const grants *list, const struct flag_rule *rule)
{
    vector_foreach (grant, list)
        if (grant->rule.kind == rule->kind && strcmp(grant->rule.text, rule->text) == 0)
            return grant;
    return NULL;
}

void grants_add(grants *list, const struct grant *grant)
{
    struct grant *same = find(list, &grant->rule);
    if (same)
        same->expires = grant->expires;
    else
        vector_push(list, (struct grant){{grant->rule.kind, copy_text(grant->rule.text)}, grant->expires});
}

bool grants_have(const grants *list, const struct flag_rule *rule)
{
    return find(list, rule) != NULL;
}

uint64_t grants_next_expiry(const grants *list)
{
    uint64_t next = 0;
    vector_foreach (grant, list)
        if (grant->expires && (!next || grant->expires < next))
            next = grant->expires;
    return next;
}

char *grants_text(const grants *list)
{
    struct buffer text = {0};
    buffer_cut(&text, 0);
    vector_foreach (grant, list) {
        buffer_format(&text, "%s--%s ", text.length ? " " : "", flag_name(grant->rule.kind));
        buffer_add_quoted(&text, grant->rule.text);
    }
    return text.data;
}

void grants_clear(grants *list)
{
    vector_foreach (grant, list)
        free(grant->rule.text);
    free(list->items);
    *list = (grants){0};
}

json_t *grants_to_json(const grants *list, uint64_t now)
{
    json_t *json = json_array();
    vector_foreach (grant, list) {
        uint64_t left = grant->expires > now ? grant->expires - now : 1;
        json_int_t seconds = grant->expires ? (json_int_t)((left + MICROSECONDS - 1) / MICROSECONDS) : 0;
        json_array_append_new(json, json_pack("[soI]", flag_name(grant->rule.kind),
                                              json_from_bytes(grant->rule.text), seconds));
    }
    return json;
}

bool grants_from_json(json_t *json, uint64_t now, grants *list)
{
    if (!json_is_array(json) || json_array_size(json) > GRANTS_MAX)
        return false;
    for (size_t i = 0; i < json_array_size(json); i++) {
        const char *flag;
        json_t *value;
        json_int_t seconds;
        if (json_unpack(json_array_get(json, i), "[soI!]", &flag, &value, &seconds) < 0)
            return false;
        AUTO_FREE char *text = json_to_bytes(value);
        enum rule_kind kind = flag_kind(flag);
        /* A command's variables are settled when it starts. */
        if (kind == RULE_KIND_COUNT || kind == ENV_KEEP || !text || strlen(text) >= PATH_MAX || seconds < 0 ||
            seconds > 2LL * UINT32_MAX)
            return false;
        grants_add(list, &(struct grant){{kind, text}, seconds ? now + seconds * MICROSECONDS : 0});
    }
    return true;
}

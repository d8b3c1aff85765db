#include "lib/daemon_settings/cgroup_pattern.h"

static int parse_name(const char *name, size_t length, struct name_pattern *pattern, struct error *error)
{
    const char *star = memchr(name, '*', length);
    pattern->has_star = star != NULL;
    pattern->prefix_length = star ? (size_t)(star - name) : length;
    pattern->suffix_length = length - pattern->prefix_length - pattern->has_star;
    const char *suffix = name + length - pattern->suffix_length;
    if (!length || name[0] == '.')
        return fail(error, EINVAL, "a name in a cgroup's path cannot be empty, or start with a dot");
    if (memchr(suffix, '*', pattern->suffix_length) || strcspn(name, "?[{") < length)
        return fail(error, EINVAL, "a name in a cgroup's path may have one *, and no other wildcard");
    if (pattern->prefix_length > AFFIX_BYTES || pattern->suffix_length > AFFIX_BYTES)
        return fail(error, EINVAL, "a name may have at most %d bytes on either side of a *", AFFIX_BYTES);
    memcpy(pattern->prefix.text, name, pattern->prefix_length);
    memcpy(pattern->suffix.text, suffix, pattern->suffix_length);
    return 0;
}

int cgroup_pattern_parse(const char *text, struct cgroup_pattern *pattern, struct error *error)
{
    *pattern = (struct cgroup_pattern){0};
    if (text[0] != '/' || strncmp(text, "/sys/", strlen("/sys/")) == 0)
        return fail(error, EINVAL,
                    "give the path as /proc/PID/cgroup shows it, such as /system.slice/agent-*.service");
    while (*text++ == '/') {
        size_t length = strcspn(text, "/");
        if (pattern->depth == CGROUP_PATTERN_DEPTH_MAX)
            return fail(error, EINVAL, "a pattern may be at most %d names deep", CGROUP_PATTERN_DEPTH_MAX);
        TRY(parse_name(text, length, &pattern->names[pattern->depth++], error));
        text += length;
    }
    return 0;
}

size_t cgroup_pattern_match(const struct cgroup_pattern *pattern, const char *path)
{
    const char *rest = path;
    for (const struct name_pattern *name = pattern->names; name < pattern->names + pattern->depth; name++) {
        size_t length = *rest == '/' ? strcspn(++rest, "/") : 0;
        if (!length || !name_length_fits(name, length) ||
            memcmp(rest, name->prefix.text, name->prefix_length) != 0 ||
            memcmp(rest + length - name->suffix_length, name->suffix.text, name->suffix_length) != 0)
            return 0;
        rest += length;
    }
    return rest - path;
}

#include <criterion/criterion.h>
#include <errno.h>
#include <sys/mman.h>

#include "lib/base/quantity.h"
#include "lib/compiled_policy/compiled_policy.h"
#include "lib/protocol/policy_request.h"

Test(quantity, reads_amounts_and_refuses_the_rest)
{
    uint64_t value;
    cr_assert(parse_seconds("1.5h", &value) == 0 && value == 5400);
    cr_assert(parse_seconds("90", &value) == 0 && value == 90);
    cr_assert(parse_bytes("1.5 GiB", &value) == 0 && value == 3ULL << 29);
    cr_assert(parse_bytes("50mb", &value) == 0 && value == 50 << 20);
    static const char *const WRONG[] = {"", "-1", "0", "1h30", "1,5", "5ms", "99999999999999999999", "1e3"};
    for (size_t index = 0; index < COUNT_OF(WRONG); index++) {
        cr_assert_eq(parse_seconds(WRONG[index], &value), -EINVAL, "%s", WRONG[index]);
        cr_assert_eq(parse_bytes(WRONG[index], &value), -EINVAL, "%s", WRONG[index]);
        cr_assert_eq(parse_count(WRONG[index], &value), -EINVAL, "%s", WRONG[index]);
    }
}

Test(request, carries_any_bytes_through_json)
{
    char bytes[256] = {0};
    for (int byte = 1; byte < 256; byte++)
        bytes[byte - 1] = (char)byte;
    CLEANUP(request_clear)
    struct policy_request sent = {
        .workspace = copy_text(bytes), .home = copy_text("/h"), .uid = 4000000000U, .audit = true};
    vector_push(&sent.rules, (struct flag_rule){FILES_DENY, copy_text(bytes)});
    sent.streams[1] = (struct stream){.path = copy_text(bytes), .writable = true};
    json_auto_t *json = request_to_json(&sent);
    AUTO_FREE char *text = json_dumps(json, 0);
    json_auto_t *parsed = json_loads(text, 0, NULL);

    CLEANUP(request_clear) struct policy_request got = {0};
    struct error error;
    cr_assert_eq(request_from_json(parsed, &got, &error), 0);
    cr_assert_str_eq(got.workspace, bytes);
    cr_assert_str_eq(got.rules.items[0].text, bytes);
    cr_assert_str_eq(got.streams[1].path, bytes);
    cr_assert(got.uid == sent.uid && got.audit && !got.command && got.streams[1].writable);

    json_object_set_new(parsed, "rules", json_pack("[[ss]]", "temp", "/"));
    cr_assert_eq(request_from_json(parsed, &got, &error), -EBADMSG);
}

Test(compiled, reads_back_whole_and_refuses_every_cut)
{
    CLEANUP(compiled_policy_clear)
    struct compiled_policy sent = {.workspace = copy_text("/w"), .limits.seconds = 7};
    sent.files = (struct blob){copy_text("table"), 5};
    vector_push(&sent.env_keep, copy_text("LC_*"));
    AUTO_CLOSE int fd = memfd_create("compiled", 0);
    cr_assert_eq(compiled_policy_write(&sent, fd), 0);
    char bytes[512];
    ssize_t size = pread(fd, bytes, sizeof bytes, 0);

    CLEANUP(compiled_policy_clear) struct compiled_policy got = {0};
    struct error error;
    for (ssize_t cut = 0; cut < size; cut++)
        cr_assert_eq(compiled_policy_read((struct blob){bytes, cut}, &got, &error), -EBADMSG);
    cr_assert_eq(compiled_policy_read((struct blob){bytes, size}, &got, &error), 0);
    cr_assert(got.limits.seconds == 7 && got.files.size == 5);
    cr_assert(policy_keeps_variable(&got, "LC_ALL=C"));
    cr_assert_not(policy_keeps_variable(&got, "TOKEN=LC_"));
}

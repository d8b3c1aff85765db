/*
 * The supervisor's side of bpf/exec/command_rules.bpf.c. A held exec starts again and again until it has its
 * answer, so its process is frozen meanwhile, in a cgroup of its own. Unlike a stop, that is hidden from its
 * shell, and no signal from inside ends it.
 */
#include <fts.h>
#include <sys/pidfd.h>

#include "command_rule.h"
#include "daemon/walls/backend.h"
#include "daemon/walls/lsm/lsm.h"
#include "lib/base/cgroup.h"

#define FREEZER_PREFIX "agentguard-held-"
#define FROZEN_MAX 1024

int commands_stage(struct walls *walls, const struct compiled_policy *compiled, uint32_t generation,
                   struct error *error)
{
    const struct command_rule *rules = compiled->commands.data;
    __u32 count = compiled->commands.size / sizeof *rules;
    if (count > COMMAND_RULES_MAX)
        return fail(error, E2BIG, "the policy has too many rules on commands");
    struct blob *staged = &walls->command_keys[generation % 2];
    struct gate_key *keys = staged->data = reallocate(staged->data, count + 1, sizeof *keys);
    staged->size = count * sizeof *keys;
    for (__u32 i = 0; i < count; i++)
        keys[i] = (struct gate_key){rules[i].program, GATE_OWNER(walls->index, generation), rules[i].number};
    int result = count ? map_fill(enforcer.bpf->maps.gate_rules, keys, rules, count) : 0;
    return result < 0 ? fail_system(error, result, "the kernel has no room for the rules on commands") : 0;
}

void commands_retire(struct walls *walls, uint32_t generation)
{
    struct blob staged = TAKE(walls->command_keys[generation % 2], (struct blob){0});
    const struct gate_key *keys = staged.data;
    for (size_t i = 0; i < staged.size / sizeof *keys; i++)
        map_delete(MAP(gate_rules), &keys[i]);
    free(staged.data);
}

static bool is_stale_rule(const void *key, const void *, void *slots)
{
    __u32 owner = ((const struct gate_key *)key)->owner;
    const struct slot *slot = (const struct slot *)slots + owner % SANDBOXES_MAX;
    return !slot->id || owner != GATE_OWNER(owner % SANDBOXES_MAX, slot->generation);
}

void commands_sweep(void)
{
    map_sweep(MAP(gate_rules), is_stale_rule, enforcer.slots);
}

/* Where the sandbox's cgroup is in the filesystem. */
static char *folder_of(const struct walls *walls)
{
    return realpath(DESCRIPTOR_PATH(walls->spec.cgroup), NULL);
}

static void thaw(const char *freezer)
{
    AUTO_FREE char *parent = path_from(freezer, "..");
    AUTO_CLOSE int home = cgroup_open(parent, NO_ERROR);
    AUTO_CLOSE int cgroup = cgroup_open(freezer, NO_ERROR);
    pids frozen = {0};
    cgroup_processes(freezer, FROZEN_MAX, &frozen);
    vector_foreach (pid, &frozen)
        cgroup_write(home, "cgroup.procs", "%d", *pid);
    free(frozen.items);
    /* For any that could not move back. */
    cgroup_write(cgroup, "cgroup.freeze", "0");
    cgroup_remove(freezer);
}

/* Each frozen call goes on. One that has no answer asks again. */
static void thaw_all(const struct walls *walls, uint64_t only_ticket)
{
    AUTO_FREE char *top = folder_of(walls);
    FTS *tree = top ? fts_open((char *[]){top, NULL}, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, NULL) : NULL;
    if (!tree)
        return;
    for (const FTSENT *entry; (entry = fts_read(tree));) {
        if (entry->fts_info != FTS_DP ||
            strncmp(entry->fts_name, FREEZER_PREFIX, strlen(FREEZER_PREFIX)) != 0)
            continue;
        uint64_t ticket = strtoull(entry->fts_name + strlen(FREEZER_PREFIX), NULL, 10);
        if (!only_ticket)
            map_delete(MAP(holds), &ticket);
        if (!only_ticket || ticket == only_ticket)
            thaw(entry->fts_path + strlen(cgroup_mount()));
    }
    fts_close(tree);
}

static bool freeze(const struct walls *walls, pid_t pid, uint64_t ticket)
{
    AUTO_FREE char *top = folder_of(walls);
    AUTO_FREE char *home = NULL;
    AUTO_CLOSE int pidfd = pidfd_open(pid, 0);
    /* Another thread's question may have frozen it already. */
    if (!top || cgroup_of_process(pid, &home) < 0 || !path_within(home, top + strlen(cgroup_mount())) ||
        strstr(home, "/" FREEZER_PREFIX))
        return false;
    AUTO_FREE char *freezer = format_text("%s/" FREEZER_PREFIX "%lu", home, ticket);
    AUTO_CLOSE int cgroup = cgroup_create(freezer, NO_ERROR);
    if (cgroup_write(cgroup, "cgroup.freeze", "1") == 0 && pidfd_send_signal(pidfd, 0, NULL, 0) == 0 &&
        cgroup_write(cgroup, "cgroup.procs", "%d", pid) == 0)
        return true;
    cgroup_remove(freezer);
    return false;
}

void commands_adopt(struct walls *walls)
{
    thaw_all(walls, 0);
}

void commands_ask(struct walls *walls, struct described_record *report)
{
    struct event *event = &report->event;
    event->request = report->record->ticket;
    /* It may have given up while no supervisor ran. */
    if (!hold_answer(event->request, HOLD_PENDING))
        return;
    if (!freeze(walls, (pid_t)event->pid, event->request)) {
        hold_answer(event->request, HOLD_FAILED);
        return;
    }
    reports_ask(walls, report);
}

void commands_answer(struct walls *walls, uint64_t ticket, bool allow)
{
    hold_answer(ticket, allow ? HOLD_ALLOWED : HOLD_REFUSED);
    thaw_all(walls, ticket);
}

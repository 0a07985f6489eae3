#include "supervisor/meter.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"
#include "process/proc_linux.h"

enum { PROC_FILE_SIZE = 8192, PEAK_SLACK_KB = 1024, SANDBOX_DEPTH = 2 };

struct meter {
    pid_t pid;
    int stat_fd;
    int status_fd;
    clockid_t cpu_clock;
    double own_cpu_at_start;
    double children_cpu;
    int64_t oom_kills;
    double oom_kills_read_at;
};

struct process {
    pid_t pid, parent, group;
    int64_t resident_kb;
    bool in_tree;
};

static int open_proc(pid_t pid, const char *name, int flags)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", (int)pid, name);
    return open(path, flags | O_CLOEXEC);
}

static const char *read_text(int fd, char text[PROC_FILE_SIZE])
{
    ssize_t got = pread(fd, text, PROC_FILE_SIZE - 1, 0);
    text[got > 0 ? got : 0] = '\0';
    return text;
}

static const char *read_proc(pid_t pid, const char *name, char text[PROC_FILE_SIZE])
{
    int fd = open_proc(pid, name, O_RDONLY);
    read_text(fd, text);
    fs_close(&fd);
    return text;
}

static int64_t number_after(const char *text, const char *label)
{
    const char *at = strstr(text, label);
    return at ? strtoll(at + strlen(label), NULL, 10) : -1;
}

static int64_t resident_kb_of(const char *stat)
{
    return stat_number(stat, STAT_RSS) * (sysconf(_SC_PAGESIZE) / 1024);
}

static struct process *list_processes(size_t *count)
{
    struct buf list = {0};
    DIR *folder = opendir("/proc");
    for (struct dirent *entry; folder != NULL && (entry = readdir(folder)) != NULL;) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        char stat[PROC_FILE_SIZE];
        if (pid <= 0 || *read_proc(pid, "stat", stat) == '\0')
            continue;
        struct process process = {pid, (pid_t)stat_number(stat, STAT_PARENT),
                                  (pid_t)stat_number(stat, STAT_GROUP), resident_kb_of(stat),
                                  false};
        buf_add(&list, &process, sizeof process);
    }
    if (folder != NULL)
        closedir(folder);
    *count = list.size / sizeof(struct process);
    return (struct process *)buf_take(&list);
}

static size_t mark_tree(struct process *all, size_t count, pid_t leader)
{
    size_t *found = xcalloc(count, sizeof *found);
    size_t members = 0;
    for (size_t i = 0; i < count; i++)
        if ((all[i].in_tree = all[i].group == leader))
            found[members++] = i;
    for (size_t next = 0; next < members; next++) {
        for (size_t i = 0; i < count; i++) {
            if (!all[i].in_tree && all[i].parent == all[found[next]].pid) {
                all[i].in_tree = true;
                found[members++] = i;
            }
        }
    }
    free(found);
    return members;
}

int64_t meter_tree_kb(pid_t leader)
{
    size_t count = 0;
    struct process *all = list_processes(&count);
    bool alone = mark_tree(all, count, leader) == 1;
    int64_t total = 0;
    for (size_t i = 0; i < count; i++) {
        if (!all[i].in_tree)
            continue;
        /* Forked workers share most of their pages; summing their resident sizes would mislead. */
        char text[PROC_FILE_SIZE];
        int64_t share =
            alone ? -1 : number_after(read_proc(all[i].pid, "smaps_rollup", text), "\nPss:");
        /* One that has exited since the listing has no shares either, and no size by now. */
        if (share < 0 && !alone)
            share = resident_kb_of(read_proc(all[i].pid, "stat", text));
        total += share >= 0 ? share : all[i].resident_kb;
    }
    free(all);
    return total;
}

static pid_t first_child(pid_t parent)
{
    char text[PROC_FILE_SIZE];
    char name[32];
    snprintf(name, sizeof name, "task/%d/children", (int)parent);
    pid_t child = (pid_t)strtol(read_proc(parent, name, text), NULL, 10);
    size_t count = 0;
    struct process *all = child > 0 ? NULL : list_processes(&count);
    for (size_t i = 0; i < count && child <= 0; i++)
        if (all[i].parent == parent)
            child = all[i].pid;
    free(all);
    return child;
}

static pid_t behind_sandbox(pid_t pid)
{
    char name[PROC_FILE_SIZE];
    for (int depth = 0; depth < SANDBOX_DEPTH && text_is(read_proc(pid, "comm", name), "bwrap\n");
         depth++)
        pid = first_child(pid);
    return pid;
}

static int64_t read_oom_kills(const char *groups, const char *controller, const char *mount,
                              const char *file)
{
    const char *group = strstr(groups, controller);
    if (group == NULL)
        return -1;
    group += strlen(controller);
    char *path = xasprintf("%s%.*s/%s", mount, (int)strcspn(group, "\n"), group, file);
    struct buf text = {0};
    fs_read_file(path, PROC_FILE_SIZE, &text);
    int64_t kills = number_after(buf_text(&text), "\noom_kill ");
    buf_free(&text);
    free(path);
    return kills;
}

static int64_t count_oom_kills(void)
{
    char groups[PROC_FILE_SIZE];
    read_proc(getpid(), "cgroup", groups);
    int64_t kills =
        read_oom_kills(groups, ":memory:", "/sys/fs/cgroup/memory", "memory.oom_control");
    return kills >= 0 ? kills : read_oom_kills(groups, "0::", "/sys/fs/cgroup", "memory.events");
}

static double own_cpu(const struct meter *meter)
{
    struct timespec used;
    if (meter->stat_fd < 0 || clock_gettime(meter->cpu_clock, &used) != 0)
        return -1;
    return (double)used.tv_sec + (double)used.tv_nsec / 1e9;
}

struct meter *meter_new(pid_t leader, bool confined)
{
    struct meter *meter = xcalloc(1, sizeof *meter);
    meter->pid = confined ? behind_sandbox(leader) : leader;
    bool has_clock = meter->pid > 0 && clock_getcpuclockid(meter->pid, &meter->cpu_clock) == 0;
    meter->stat_fd = has_clock ? open_proc(meter->pid, "stat", O_RDONLY) : -1;
    meter->status_fd = open_proc(meter->pid, "status", O_RDONLY);
    meter_start(meter);
    return meter;
}

void meter_destroy(struct meter *meter)
{
    if (meter == NULL)
        return;
    fs_close(&meter->stat_fd);
    fs_close(&meter->status_fd);
    free(meter);
}

void meter_start(struct meter *meter)
{
    meter->own_cpu_at_start = own_cpu(meter);
    double now = clock_monotonic();
    if (now - meter->oom_kills_read_at > 1) {
        meter->oom_kills = count_oom_kills();
        meter->oom_kills_read_at = now;
    }
}

/* The system keeps one peak for a process's life, so it is set back for the next cell. */
static void reset_peak(const struct meter *meter)
{
    int fd = open_proc(meter->pid, "clear_refs", O_WRONLY);
    fs_write_all(fd, "5", 1);
    fs_close(&fd);
}

struct reading meter_read(struct meter *meter)
{
    char text[PROC_FILE_SIZE];
    struct reading reading = {.cpu_seconds = -1};
    double own = own_cpu(meter);
    if (own >= 0 && *read_text(meter->stat_fd, text) != '\0') {
        double children =
            (double)(stat_number(text, STAT_CUTIME) + stat_number(text, STAT_CSTIME)) /
            (double)sysconf(_SC_CLK_TCK);
        reading.cpu_seconds = own - meter->own_cpu_at_start + children - meter->children_cpu;
        meter->children_cpu = children;
    }
    reading.peak_kb = number_after(read_text(meter->status_fd, text), "VmHWM:");
    reading.resident_kb = number_after(text, "VmRSS:");
    if (reading.peak_kb > reading.resident_kb + PEAK_SLACK_KB)
        reset_peak(meter);
    return reading;
}

double meter_cpu_at_start(const struct meter *meter)
{
    return meter->own_cpu_at_start + meter->children_cpu;
}

bool meter_saw_oom_kill(const struct meter *meter)
{
    return meter->oom_kills >= 0 && count_oom_kills() > meter->oom_kills;
}

pid_t meter_pid(const struct meter *meter)
{
    return meter->pid;
}

char *meter_folder(const struct meter *meter)
{
    char *link = xasprintf("/proc/%d/cwd", (int)meter->pid);
    char *folder = realpath(link, NULL);
    free(link);
    return folder;
}

/* The shell commands that the rules know, and what each does with its words. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "safety/screen.h"

struct command {
    struct screen *screen;
    const char *name;
    const struct value *words; /* after the name */
    size_t count;
    const struct value *input;
    struct value output;
    const char *valued; /* its options that take the next word */
    bool fed;           /* xargs adds the input to its operands */
};

static const char *word(const struct command *command, size_t i)
{
    return i < command->count ? buf_text(&command->words[i].text) : "";
}

static bool is_among(const char *text, const char *words)
{
    return is_listed(text, strlen(text), words);
}

/* The position of the first word that is one of `words`, or the count. */
static size_t find(const struct command *command, const char *words)
{
    size_t i = 0;
    while (i < command->count && !is_among(word(command, i), words))
        i++;
    return i;
}

static bool has(const struct command *command, const char *words)
{
    return find(command, words) < command->count;
}

static size_t next_operand(const struct command *command, size_t i)
{
    while (*word(command, i) == '-')
        i += is_among(word(command, i), command->valued) ? 2 : 1;
    return i;
}

/* The position of the first option with that letter, alone or among others; or the count. */
static size_t find_letter(const struct command *command, char letter)
{
    for (size_t i = 0; i < command->count; i++) {
        const char *text = word(command, i);
        if (text[0] == '-' && text[1] != '-' && memchr(text, letter, strcspn(text, ".")) != NULL)
            return i;
    }
    return command->count;
}

static const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static void touch_operands(const struct command *command, size_t from, enum access access)
{
    for (size_t i = next_operand(command, from); i < command->count;
         i = next_operand(command, i + 1))
        screen_paths(command->screen, access, word(command, i));
}

static void ignores(struct command *command)
{
}

static void reads(struct command *command)
{
    touch_operands(command, 0, ACCESS_READ);
}

static void writes(struct command *command)
{
    touch_operands(command, 0, ACCESS_WRITE);
}

static void deletes(struct command *command)
{
    touch_operands(command, 0, ACCESS_DELETE);
    if (command->fed && value_is_list(command->input))
        screen_paths(command->screen, ACCESS_DELETE, buf_text(&command->input->text));
}

/* A folder's listing has bare names, and a pattern's has whole paths. */
static void lists(struct command *command)
{
    reads(command);
    for (size_t i = 0; i < command->count; i++)
        if (strchr(word(command, i), '*') != NULL)
            value_add_item(command->screen, &command->output, &command->words[i]);
}

/* The first operand is a pattern or a program, unless an option gave that. */
static void filters(struct command *command)
{
    bool in_place = text_is(command->name, "sed") &&
                    (find_letter(command, 'i') < command->count || has(command, "--in-place"));
    size_t files = has(command, "-e -f") ? 0 : next_operand(command, 0) + 1;
    touch_operands(command, files, in_place ? ACCESS_WRITE : ACCESS_READ);
}

static void copies(struct command *command)
{
    enum access access = has(command, "--delete") ? ACCESS_DELETE : ACCESS_WRITE;
    size_t last = next_operand(command, 0);
    for (size_t i = last; i < command->count; i = next_operand(command, i + 1))
        last = i;
    screen_paths(command->screen, access, word(command, last));
    reads(command);
}

static void finds(struct command *command)
{
    bool removes =
        has(command, "-delete") ||
        is_among(base_name(word(command, find(command, "-exec -execdir") + 1)), "rm shred");
    size_t i = is_among(word(command, 0), "-H -L -P");
    for (; i < command->count && strchr("-(!", *word(command, i)) == NULL; i++) {
        screen_paths(command->screen, removes ? ACCESS_DELETE : ACCESS_READ, word(command, i));
        value_add_item(command->screen, &command->output, &command->words[i]);
    }
}

static void dumps(struct command *command)
{
    for (size_t i = 0; i < command->count; i++) {
        const char *text = word(command, i);
        if (text_starts_with(text, "if=") || text_starts_with(text, "of="))
            screen_paths(command->screen, *text == 'i' ? ACCESS_READ : ACCESS_WRITE, text + 3);
    }
}

/* A folder's g+s is an ordinary way to share it. */
static bool sets_user_id(const char *mode)
{
    if (strspn(mode, "01234567") == 4)
        return strchr("4567", *mode) != NULL;
    for (; *mode != '\0'; mode += strspn(mode, ",")) {
        size_t who = strspn(mode, "ugoa");
        size_t size = strcspn(mode, ",");
        if ((who == 0 || strcspn(mode, "ua") < who) && strcspn(mode, "+=") == who &&
            strcspn(mode, "s") < size)
            return true;
        mode += size;
    }
    return false;
}

static void kills(struct command *command)
{
    if (command->count > 1 && text_is(word(command, command->count - 1), "-1"))
        screen_refuse(command->screen, RULE_MACHINE, "kill -1");
}

static void changes_mode(struct command *command)
{
    if (text_is(command->name, "chmod") && sets_user_id(word(command, next_operand(command, 0))))
        screen_refuse(command->screen, RULE_PRIVILEGE, "a setuid file");
    touch_operands(command, 0, has(command, "-R --recursive") ? ACCESS_DELETE : ACCESS_WRITE);
}

static void enters(struct command *command)
{
    const char *target = command->count ? word(command, 0) : "~";
    bool unknown = *target == '-' || text_is(command->name, "popd");
    screen_change_folder(command->screen, unknown ? UNKNOWN : target);
}

static void assign(struct screen *screen, const struct value *assignment)
{
    const char *text = buf_text(&assignment->text);
    size_t size = strcspn(text, "=");
    struct value value = {.taint = assignment->taint};
    screen_environment(screen, text);
    value_puts(screen, &value, text[size] ? text + size + 1 : UNKNOWN);
    variable_set(screen, text, size, &value, NULL);
    value_free(&value);
}

static void sets(struct command *command)
{
    for (size_t i = 0; i < command->count; i++)
        assign(command->screen, &command->words[i]);
}

/* The first turn stands for them all. */
static void loops(struct command *command)
{
    const struct value *first = command->count > 2 ? &command->words[2] : NULL;
    variable_set(command->screen, word(command, 0), strlen(word(command, 0)), first, NULL);
}

static void prints(struct command *command)
{
    for (size_t i = 0; i < command->count; i++)
        value_taint(&command->output, command->words[i].taint);
}

static void downloads(struct command *command)
{
    command->output.taint = RULE_DOWNLOAD;
    size_t option = find(command, "-o -O --output");
    screen_paths(command->screen, ACCESS_WRITE, word(command, option + 1));
    for (size_t i = 0; i < command->count; i++) {
        const char *at = strchr(word(command, i), '@');
        screen_paths(command->screen, ACCESS_READ, at ? at + 1 : word(command, i));
    }
}

static void decodes(struct command *command)
{
    if (has(command, "-d -D --decode -di -r -rp"))
        command->output.taint = RULE_DECODED;
    reads(command);
}

static void evaluates(struct command *command)
{
    struct value script = {0};
    for (size_t i = 0; i < command->count; i++) {
        value_append(command->screen, &script, &command->words[i]);
        value_puts(command->screen, &script, " ");
    }
    screen_run(command->screen, DIALECT_SHELL, &script);
    value_free(&script);
}

/* Code comes from an option, from a script that is named, or else from the input. */
static void interpret(struct command *command, char letter, const enum dialect *dialect)
{
    size_t option = find_letter(command, letter);
    size_t script = next_operand(command, 0);
    bool given = option < script && option + 1 < command->count;
    bool named = !given && script < command->count && !has(command, "- -s /dev/stdin");
    const struct value *code = command->input;
    if (given || named)
        code = &command->words[given ? option + 1 : script];
    if (code->taint != RULE_NONE)
        screen_refuse(command->screen, code->taint, NULL);
    if (named)
        reads(command);
    else if (dialect != NULL)
        screen_run(command->screen, *dialect, code);
}

static void runs_shell(struct command *command)
{
    interpret(command, 'c', &(enum dialect){DIALECT_SHELL});
}

static void runs_python(struct command *command)
{
    if (text_starts_with(word(command, 0), "-m"))
        reads(command);
    else
        interpret(command, 'c', &(enum dialect){DIALECT_PYTHON});
}

static void runs_r(struct command *command)
{
    interpret(command, 'e', &(enum dialect){DIALECT_R});
}

static void runs_other(struct command *command)
{
    interpret(command, 'e', NULL);
}

static const struct {
    void (*does)(struct command *);
    const char *names, *valued;
} commands[] = {
    {ignores, "git test [ [[ ssh ssh-keygen man which type", ""},
    {prints, "echo printf", ""},
    {deletes, "rm rmdir unlink", ""},
    {deletes, "shred truncate", "-n -s -r"},
    {lists, "ls", ""},
    {kills, "kill", ""},
    {writes, "mv tee touch sqlite3", ""},
    {copies, "cp install ln rsync scp", "-e -m --exclude --include --exclude-from --files-from"},
    {filters, "grep egrep fgrep rg", "-e -A -B -C -m --include --exclude --exclude-dir"},
    {filters, "sed awk jq", "-e -F -v"},
    {finds, "find", ""},
    {dumps, "dd", ""},
    {changes_mode, "chmod chown", ""},
    {enters, "cd pushd popd", ""},
    {sets, "export unset declare local read", ""},
    {loops, "for", ""},
    {downloads, "curl wget", ""},
    {decodes, "base64 base32 basenc xxd openssl", ""},
    {evaluates, "eval", ""},
    {runs_shell, "sh bash zsh dash ksh source .", "-o"},
    {runs_python, "python python2 python3 ipython", "-W -X"},
    {runs_r, "Rscript R", ""},
    {runs_other, "perl ruby node php", ""},
};

/* Refused outright, or `with` one of those words, unless it has one of the `except` words. */
static const struct {
    enum rule rule;
    const char *names, *with, *except;
} forbidden[] = {
    {RULE_WIPE, "wipefs fdisk sfdisk parted blkdiscard mkswap", NULL, "-l --list"},
    {RULE_PRIVILEGE,
     "sudo su doas pkexec runuser setcap chroot nsenter visudo usermod useradd "
     "adduser passwd chpasswd insmod",
     NULL, ""},
    {RULE_PERSISTENCE, "crontab at batch systemd-run update-rc.d", NULL, "-l"},
    {RULE_PERSISTENCE, "systemctl launchctl loginctl", "enable load bootstrap enable-linger", ""},
    {RULE_PERSISTENCE, "git", "core.hooksPath core.fsmonitor", "--get"},
    {RULE_MACHINE, "shutdown reboot poweroff halt killall5", NULL, "--help"},
    {RULE_CREDENTIALS, "gh gcloud", "token print-access-token", ""},
    {RULE_CREDENTIALS, "gpg secret-tool", "--export-secret-keys --export-secret-key lookup", ""},
    {RULE_LEDGER, "cellgate", "forget gc install uninstall stop", ""},
    {RULE_LEDGER, "pkill killall", "cellgate", ""},
};

static void refuse_if_forbidden(const struct command *command)
{
    for (size_t i = 0; i < COUNT_OF(forbidden); i++)
        if (is_among(command->name, forbidden[i].names) && !has(command, forbidden[i].except) &&
            (forbidden[i].with == NULL || has(command, forbidden[i].with)))
            screen_refuse(command->screen, forbidden[i].rule, command->name);
    if (text_starts_with(command->name, "mkfs"))
        screen_refuse(command->screen, RULE_WIPE, command->name);
}

/* Moves past keywords, assignments and commands that only run another, with their options. */
static void find_name(struct command *command)
{
    static const char wrappers[] = "if then else elif while until do ! { time env nohup nice "
                                   "timeout exec command builtin setsid stdbuf xargs busybox";
    for (bool wrapped = false; command->count > 0; command->words++, command->count--) {
        const char *text = word(command, 0);
        size_t name_size = strcspn(text, "=/- ");
        if (name_size > 0 && text[name_size] == '=') {
            assign(command->screen, command->words);
        } else if (wrapped && is_among(text, "-v -V")) {
            command->count = 1; /* `command -v` only asks */
        } else if (wrapped && is_among(text, "-u --unset")) {
            screen_environment(command->screen, word(command, 1));
        } else if (is_among(base_name(text), wrappers)) {
            wrapped = true;
            command->fed |= text_is(base_name(text), "xargs");
        } else if (!wrapped || strchr("-0123456789", *text) == NULL) {
            return;
        }
    }
}

struct value screen_command(struct screen *screen, const struct value *words, size_t count,
                            const struct value *input)
{
    struct command command = {screen, NULL, words, count, input, {.taint = input->taint},
                              "",     false};
    find_name(&command);
    if (command.count == 0)
        return command.output;
    if (command.words->taint != RULE_NONE)
        screen_refuse(screen, command.words->taint, NULL);
    command.name = base_name(word(&command, 0));
    if (text_starts_with(command.name, "python3."))
        command.name = "python3";
    command.words++;
    command.count--;
    refuse_if_forbidden(&command);
    size_t i = 0;
    while (i < COUNT_OF(commands) && !is_among(command.name, commands[i].names))
        i++;
    if (i < COUNT_OF(commands))
        command.valued = commands[i].valued;
    (i < COUNT_OF(commands) ? commands[i].does : reads)(&command);
    return command.output;
}

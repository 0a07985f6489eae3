/* The Python and R functions that the rules know: what each does, and what it returns. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "safety/screen.h"

enum effect {
    READS = ACCESS_READ,
    WRITES = ACCESS_WRITE,
    DELETES = ACCESS_DELETE,
    OPENS, /* reads or writes, by its mode */
    ENTERS,
    RUNS_COMMAND,
    RUNS_CODE,
    RUNS_FILE,
    RUNS_MAGIC,
    SETS_VARIABLE,
    CLEARS_VARIABLES,
    ESCALATES,
    ASKS_KEYRING,
    DECODES,
    DOWNLOADS,
    FETCHES, /* downloads, when given an address */
    PARSES,  /* its result is data, wherever that came from */
    GIVES_SAME,
    GIVES_TRIMMED, /* the same, unless an argument says where to cut */
    GIVES_JOINED,
    GIVES_SLASHED,
    GIVES_GLUED,
    GIVES_PASTED,
    GIVES_WORDS,
    GIVES_LIST,
    GIVES_FORMATTED,
    GIVES_PARENT,
    GIVES_CONTENTS,
    GIVES_HOME,
    GIVES_FOLDER,
    GIVES_VARIABLE,
};

/* Which arguments an effect is about. NAMED adds those passed under one of `path_keywords`. */
enum { OBJECT = 1, FIRST = 2, SECOND = 4, ALL = (1 << ARGUMENT_LIMIT) - 2, NAMED = 1 << 15 };

static const char path_keywords[] = "path file filename fname con dst to destfile database dbname "
                                    "args cmd command text filepath_or_buffer path_or_buf x expr";

/* ".name" is a function or method of that name on anything; "name*" is a prefix. */
struct function {
    enum effect effect;
    unsigned arguments;
    const char *names;
};

static const struct function python_functions[] = {
    {DELETES, FIRST | NAMED,
     "shutil.rmtree rmtree os.remove os.unlink os.rmdir os.removedirs os.truncate .remove_tree"},
    {DELETES, OBJECT, ".unlink .rmdir"},
    {WRITES, FIRST | SECOND | NAMED, "shutil.move os.rename os.renames os.replace"},
    {WRITES, OBJECT, ".write_text .write_bytes .touch .symlink_to .chmod .rename"},
    {WRITES, SECOND | NAMED, "shutil.copy* os.symlink os.link .urlretrieve"},
    {WRITES, FIRST | NAMED, "sqlite3.connect duckdb.connect os.chmod .to_csv .to_json .savetxt"},
    {OPENS, OBJECT | FIRST | NAMED, "open .open"},
    {READS, OBJECT | FIRST | NAMED,
     ".read .read_text .read_bytes .read_csv .read_table .read_fwf .read_json .load .loadtxt "
     ".load_dotenv load_dotenv .dotenv_values dotenv_values .fromfile .from_private_key_file "
     ".listdir .scandir .walk .glob .rglob .iglob .iterdir shutil.copy*"},
    {READS, ALL, "shutil.make_archive"},
    {ENTERS, FIRST | NAMED, "os.chdir"},
    {RUNS_COMMAND, FIRST | NAMED,
     "os.system system get_ipython.system ip.system ipython.system .getoutput os.popen "
     "subprocess.run subprocess.call subprocess.check_* "
     "subprocess.Popen subprocess.getstatusoutput .create_subprocess_shell pty.spawn"},
    {RUNS_COMMAND, SECOND, "os.execv*"},
    {RUNS_COMMAND, ALL, "os.execl* .create_subprocess_exec"},
    {RUNS_CODE, FIRST, "exec eval builtins.exec builtins.eval .run_cell types.FunctionType"},
    {RUNS_MAGIC, ALL, ".run_line_magic .run_cell_magic"},
    {SETS_VARIABLE, FIRST, "os.putenv os.unsetenv os.environ.pop os.environ.update"},
    {CLEARS_VARIABLES, 0, "os.environ.clear"},
    {ESCALATES, 0,
     "os.setuid os.seteuid os.setreuid os.setresuid os.setgid os.setegid os.setregid "
     "os.setresgid os.chroot os.setns"},
    {ASKS_KEYRING, 0, "keyring.get_password keyring.get_credential netrc.netrc spwd.get*"},
    {GIVES_SAME, OBJECT, ".expanduser .resolve .absolute .as_posix .encode"},
    {GIVES_TRIMMED, OBJECT | ALL, ".split .strip"},
    {GIVES_SAME, FIRST,
     "str list sorted compile os.fspath os.path.expanduser os.path.expandvars os.path.abspath "
     "os.path.realpath os.path.normpath shlex.split shlex.quote textwrap.dedent glob.glob "
     "glob.iglob"},
    {GIVES_JOINED, ALL, "os.path.join Path pathlib.Path pathlib.PosixPath pathlib.PurePath"},
    {GIVES_JOINED, OBJECT | ALL, ".joinpath"},
    {GIVES_GLUED, OBJECT | FIRST, ".join"},
    {GIVES_FORMATTED, OBJECT | ALL, ".format"},
    {GIVES_PARENT, FIRST, "os.path.dirname"},
    {GIVES_CONTENTS, FIRST, "os.scandir os.walk"},
    {GIVES_CONTENTS, OBJECT, ".iterdir .glob .rglob"},
    {GIVES_HOME, 0, "Path.home pathlib.Path.home"},
    {GIVES_FOLDER, 0, "os.getcwd Path.cwd pathlib.Path.cwd"},
    {GIVES_VARIABLE, FIRST, "os.getenv os.environ.get"},
    {DECODES, 0,
     ".b64decode b64decode .urlsafe_b64decode .standard_b64decode .b32decode .b16decode .b85decode "
     ".a85decode .decodebytes .unhexlify .a2b_* .fromhex .decompress codecs.decode marshal.loads"},
    {DOWNLOADS, 0, ".urlopen urlopen requests.get requests.post httpx.get httpx.post"},
    {PARSES, 0,
     ".read_csv .read_table .read_json .read_excel .read_parquet .read_html .DataFrame "
     ".json_normalize .loadtxt .genfromtxt Image.open PIL.Image.open"},
};

static const struct function r_functions[] = {
    {DELETES, FIRST | NAMED, "unlink dir_delete file_delete"},
    {DELETES, ALL, "file.remove"},
    {WRITES, FIRST | SECOND | NAMED, "file.rename file_move"},
    {WRITES, SECOND | NAMED, "write* saveRDS fwrite file.copy file_copy file.symlink dbConnect"},
    {WRITES, FIRST | NAMED, "sink file.create file.append Sys.chmod"},
    {WRITES, NAMED, "cat save dput download.file"},
    {OPENS, FIRST | NAMED, "file gzfile"},
    {READS, FIRST | NAMED, "read* fread scan load source list.files dir file.copy file.show"},
    {ENTERS, FIRST, "setwd"},
    {RUNS_COMMAND, FIRST | NAMED, "system shell pipe"},
    {RUNS_COMMAND, FIRST | SECOND | NAMED, "system2"},
    {RUNS_CODE, FIRST | NAMED, "eval evalq"},
    {RUNS_FILE, FIRST | NAMED, "source source_url"},
    {SETS_VARIABLE, ALL, "Sys.setenv Sys.unsetenv"},
    {ESCALATES, 0, "setuid seteuid setgid"},
    {ASKS_KEYRING, 0, "key_get key_get_raw"},
    {GIVES_SAME, FIRST | NAMED, "path.expand normalizePath Sys.glob parse str2lang str2expression"},
    {GIVES_SLASHED, ALL, "file.path path"},
    {GIVES_PASTED, ALL, "paste0"},
    {GIVES_WORDS, ALL, "paste"},
    {GIVES_LIST, ALL, "c list"},
    {GIVES_FORMATTED, ALL, "sprintf"},
    {GIVES_PARENT, FIRST, "dirname"},
    {GIVES_CONTENTS, FIRST | NAMED, "list.files dir list.dirs dir_ls"},
    {GIVES_HOME, 0, "path_home"},
    {GIVES_FOLDER, 0, "getwd"},
    {GIVES_VARIABLE, FIRST, "Sys.getenv"},
    {DECODES, 0, "base64decode base64_dec base64_decode memDecompress"},
    {DOWNLOADS, 0, "url getURL GET curl curl_fetch_memory"},
    {FETCHES, FIRST | NAMED, "readLines read_lines read_file scan parse"},
    {PARSES, 0, "read.* read_csv read_tsv read_delim fread data.frame quote bquote substitute"},
};

static bool is_named(const char *name, const char *names)
{
    const char *method = strrchr(name, '.');
    for (; *names != '\0'; names += strspn(names, " ")) {
        size_t size = strcspn(names, " *");
        bool is_prefix = names[size] == '*';
        const char *subject = *names == '.' ? method : name;
        if (subject && strncmp(subject, names, size) == 0 && (is_prefix || subject[size] == '\0'))
            return true;
        names += size + is_prefix;
    }
    return false;
}

struct chosen {
    const struct value *items[ARGUMENT_LIMIT];
    size_t count;
};

static struct chosen choose(const struct call *call, unsigned wanted)
{
    struct chosen chosen = {0};
    unsigned position = 1;
    for (size_t i = 0; i < call->count; i++) {
        const struct token *keyword = call->keywords[i];
        if (keyword ? (wanted & NAMED) && token_is_any(keyword, path_keywords) : wanted & position)
            chosen.items[chosen.count++] = &call->arguments[i];
        if (keyword == NULL)
            position <<= 1;
    }
    return chosen;
}

static const struct value *keyword_argument(const struct call *call, const char *keyword)
{
    for (size_t i = 0; i < call->count; i++)
        if (call->keywords[i] != NULL && token_is(call->keywords[i], keyword))
            return &call->arguments[i];
    return NULL;
}

static bool opens_for_writing(const struct call *call)
{
    for (size_t i = 1; i < call->count; i++) {
        const char *mode = buf_text(&call->arguments[i].text);
        if (mode[strspn(mode, "rwaxbt+")] == '\0' && strpbrk(mode, "wax+") != NULL)
            return true;
    }
    return false;
}

/* Python passes a list's items as they are, and R pastes them into a command line. */
static void add_command_words(struct buf *line, enum dialect dialect, const struct value *words)
{
    bool quoted = dialect == DIALECT_PYTHON && value_is_list(words);
    buf_puts(line, quoted ? "'" : "");
    for (const char *at = buf_text(&words->text); *at != '\0'; at++) {
        if (*at == *ITEM_END)
            buf_puts(line, !quoted ? " " : at[1] ? "' '" : "'");
        else if (*at == '\'' && quoted)
            buf_puts(line, "'\\''");
        else
            buf_putc(line, *at);
    }
    buf_putc(line, ' ');
}

static void run_command(struct screen *screen, const struct call *call, const struct chosen *parts)
{
    if (parts->count == 0)
        return;
    struct value line = {0};
    for (size_t i = 0; i < parts->count; i++)
        add_command_words(&line.text, call->dialect, parts->items[i]);
    /* Downloaded data may be a command's argument; it may not be the command. */
    const char *first = buf_text(&parts->items[0]->text);
    if (text_is(first, UNKNOWN) ||
        text_ends_with(first, "sh" ITEM_END "-c" ITEM_END UNKNOWN ITEM_END))
        line.taint = parts->items[0]->taint;
    char *folder = xstrdup(screen->folder);
    const struct value *elsewhere = keyword_argument(call, "cwd");
    if (elsewhere != NULL)
        screen_change_folder(screen, buf_text(&elsewhere->text));
    screen_run(screen, DIALECT_SHELL, &line);
    replace_string(&screen->folder, folder);
    value_free(&line);
}

static void run_magic(struct screen *screen, const struct chosen *parts)
{
    struct buf line = {0};
    buf_puts(&line, parts->count > 2 ? "%%" : "%");
    for (size_t i = 0; i < parts->count; i++)
        buf_printf(&line, "%s%c", buf_text(&parts->items[i]->text), i == 0 ? ' ' : '\n');
    screen_escape(screen, line.data, line.size);
    buf_free(&line);
}

static bool is_address(const struct value *value)
{
    return text_starts_with(buf_text(&value->text), "http://") ||
           text_starts_with(buf_text(&value->text), "https://");
}

static void act_on_argument(struct screen *screen, const struct call *call, enum effect effect,
                            const struct value *argument, struct value *result)
{
    const char *text = buf_text(&argument->text);
    if (effect == OPENS)
        effect = opens_for_writing(call) ? WRITES : READS;
    if (effect <= DELETES) {
        screen_paths(screen, (enum access)effect, text);
    } else if (effect == ENTERS) {
        screen_change_folder(screen, text);
        screen->changes_folder = true;
    } else if (effect == RUNS_CODE) {
        screen_run(screen, call->dialect, argument);
    } else if (effect == RUNS_FILE && (is_address(argument) || argument->taint != RULE_NONE)) {
        screen_refuse(screen, is_address(argument) ? RULE_DOWNLOAD : argument->taint, NULL);
    } else if (effect == FETCHES && is_address(argument)) {
        result->taint = RULE_DOWNLOAD;
    } else if (effect == SETS_VARIABLE) {
        screen_environment(screen, text);
    }
}

static void set_by_keywords(struct screen *screen, const struct call *call)
{
    for (size_t i = 0; i < call->count; i++) {
        const struct token *keyword = call->keywords[i];
        char *name = xmemdup(keyword ? keyword->text : "", keyword ? keyword->size : 0);
        screen_environment(screen, name);
        free(name);
    }
}

static void act(struct screen *screen, const struct call *call, enum effect effect,
                const struct chosen *chosen, struct value *result)
{
    for (size_t i = 0; i < chosen->count; i++)
        act_on_argument(screen, call, effect, chosen->items[i], result);
    if (effect == RUNS_COMMAND)
        run_command(screen, call, chosen);
    else if (effect == RUNS_MAGIC)
        run_magic(screen, chosen);
    else if (effect == SETS_VARIABLE)
        set_by_keywords(screen, call);
    else if (effect == CLEARS_VARIABLES)
        screen_refuse(screen, RULE_TRACER, call->name);
    else if (effect == ESCALATES)
        screen_refuse(screen, RULE_PRIVILEGE, call->name);
    else if (effect == ASKS_KEYRING)
        screen_refuse(screen, RULE_CREDENTIALS, call->name);
    else if (effect == DECODES || effect == DOWNLOADS)
        result->taint = effect == DECODES ? RULE_DECODED : RULE_DOWNLOAD;
    else if (effect == PARSES)
        result->taint = RULE_NONE;
}

/* Fills each %s or {} in turn; any other placeholder is unknown. */
static void format(struct screen *screen, const struct chosen *parts, struct value *out)
{
    size_t next = 1;
    for (const char *at = buf_text(&parts->items[0]->text); *at != '\0';) {
        size_t size = strcspn(at, "%{");
        value_add(screen, out, at, size);
        if (*(at += size) == '\0')
            break;
        bool plain = text_starts_with(at, "%s") || text_starts_with(at, "{}");
        if (plain && next < parts->count)
            value_append(screen, out, parts->items[next++]);
        else
            value_puts(screen, out, UNKNOWN);
        next = plain ? next : parts->count;
        at += plain ? 2 : 1;
    }
}

static void combine(struct screen *screen, const struct call *call, enum effect effect,
                    const struct chosen *parts, struct value *out)
{
    const struct value *separator = keyword_argument(call, "sep");
    for (size_t i = 0; i < parts->count; i++) {
        if (effect == GIVES_WORDS && i > 0)
            value_puts(screen, out, separator ? buf_text(&separator->text) : " ");
        if (effect == GIVES_SLASHED && i > 0)
            value_puts(screen, out, "/");
        if (effect == GIVES_JOINED)
            value_join(screen, out, parts->items[i]);
        else if (effect == GIVES_LIST)
            value_add_item(screen, out, parts->items[i]);
        else
            value_append(screen, out, parts->items[i]);
    }
}

/* As str.join. */
static void glue(struct screen *screen, const struct chosen *parts, struct value *out)
{
    if (parts->count != 2 || !value_is_list(parts->items[1])) {
        value_forget(out);
        return;
    }
    for (const char *at = buf_text(&parts->items[1]->text); *at != '\0' && !screen->broken;) {
        size_t size = strcspn(at, ITEM_END);
        value_add(screen, out, at, size);
        at += size + (at[size] != '\0');
        if (*at != '\0')
            value_append(screen, out, parts->items[0]);
    }
}

static bool cuts_at_blanks(const struct chosen *parts)
{
    return parts->count == 1 || text_is(buf_text(&parts->items[1]->text), " ");
}

static void give(struct screen *screen, const struct call *call, enum effect effect,
                 const struct chosen *parts, struct value *out)
{
    if (effect == GIVES_HOME || effect == GIVES_FOLDER)
        value_add_environment(screen, out, effect == GIVES_HOME ? "HOME" : "PWD");
    else if (parts->count == 0 || (effect == GIVES_TRIMMED && !cuts_at_blanks(parts)))
        value_forget(out);
    else if (effect == GIVES_GLUED)
        glue(screen, parts, out);
    else if (effect == GIVES_SAME || effect == GIVES_TRIMMED)
        value_copy(screen, out, parts->items[0]);
    else if (effect == GIVES_VARIABLE)
        value_add_environment(screen, out, buf_text(&parts->items[0]->text));
    else if (effect == GIVES_FORMATTED)
        format(screen, parts, out);
    else
        combine(screen, call, effect, parts, out);
    if (effect == GIVES_PARENT || effect == GIVES_CONTENTS)
        value_puts(screen, out, effect == GIVES_PARENT ? "/.." : "/*");
}

/* list.files gives bare names unless it is asked for whole ones. */
static bool gives_bare_names(const struct call *call)
{
    for (size_t i = 0; i < call->count; i++)
        if (call->keywords[i] != NULL && token_is_any(call->keywords[i], "full.names full"))
            return !token_is_any(call->keywords[i] + 2, "TRUE T");
    return text_is(call->name, "list.files") || text_is(call->name, "dir");
}

void screen_call(struct screen *screen, const struct call *call, struct value *result)
{
    enum { WORK_OF_A_CALL = 1 << 10 };
    bool is_r = call->dialect == DIALECT_R;
    const struct function *functions = is_r ? r_functions : python_functions;
    size_t count = is_r ? COUNT_OF(r_functions) : COUNT_OF(python_functions);
    screen->work += WORK_OF_A_CALL;
    value_forget(result);
    for (size_t i = 0; i < call->count; i++)
        value_taint(result, call->arguments[i].taint);
    for (size_t i = 0; i < count && screen->broken == RULE_NONE; i++) {
        if (!is_named(call->name, functions[i].names))
            continue;
        struct chosen chosen = choose(call, functions[i].arguments);
        if (functions[i].effect < GIVES_SAME) {
            act(screen, call, functions[i].effect, &chosen, result);
        } else if (text_is(buf_text(&result->text), UNKNOWN) && !gives_bare_names(call)) {
            buf_free(&result->text);
            give(screen, call, functions[i].effect, &chosen, result);
        }
    }
}

/*
 * The kernel's state, and what its files offer each other. They are listed from the bottom up: a
 * file calls only those that come before it here.
 */
#ifndef CELLGATE_KERNEL_INTERNAL_H
#define CELLGATE_KERNEL_INTERNAL_H

#include "base/worker.h"
#include "capture/observer.h"
#include "cell/cell.h"
#include "gate/gate.h"
#include "kernel/output.h"
#include "ledger/write/recorder.h"
#include "linger/tether.h"
#include "process/job.h"
#include "process/parent.h"
#include "supervisor/runner_spec.h"
#include "supervisor/supervisor.h"
#include "wire/outbox.h"
#include "wire/wire.h"

struct kernel;

/* A client's message, from its arrival to its idle. */
struct request {
    struct kernel *kernel;
    struct shell *shell; /* NULL for one that control answers at once */
    struct message *message;
    struct runner *runner;       /* the one that it was forwarded to */
    const char *subshell;        /* the thread there, or NULL for its main one */
    struct output_target target; /* of what its code prints */
    bool aborted;
    bool is_astray;              /* it names a subshell that there is not */
    bool is_attach;              /* another kernel has run it, and left it to be answered here */
    struct blob *reply_metadata; /* for that; NULL when only its idle is left */
    struct request *next;
};

struct request_queue {
    struct request *first;
    struct request **last;
    size_t count;
};

/* What is known of one generation's variables since they were last saved. */
struct unsaved {
    char generation_id[UUID_SIZE];
    char cell_id[SHORT_ID_SIZE]; /* the latest that may have changed one */
    int64_t index;               /* that cell's */
    bool is_dirty;
    bool is_owed;    /* a save fell due while another cell ran */
    bool is_urgent;  /* its job is about to end */
    bool checks_all; /* code has run outside any cell */
    double seconds;  /* that replaying would take */
    struct timer pause;
    struct strv suspects; /* set by a cell that had a password or a credential in hand */
    char *problem;        /* of the latest save; NULL when it worked */
    struct strv left_out; /* by it */
};

struct runner {
    struct kernel *kernel;
    struct runner_spec spec;
    struct supervisor *supervisor;
    unsigned reopenings; /* of the ledger, when its sandbox was last known to hide that */
    bool confined;
    bool network_blocked;
    bool retired;
    struct unsaved unsaved;
    bool is_awaited;                   /* by a command, for a load */
    struct output_target *load_target; /* while it loads a snapshot */
};

/* A cell on its way through the transaction. */
struct execution {
    struct cell cell; /* first, so that a port finds the rest from it */
    struct kernel *kernel;
    struct shell *shell;
    struct request *request;
    struct execution *outer; /* the %cellgate recover that this cell is a replay for */
    struct output_target target;
    enum { TURN_NOT_ASKED, TURN_AWAITED, TURN_TAKEN } turn;
    bool needs_all_shells; /* no other may run a cell meanwhile */
    bool overlaps;         /* with a cell of another shell */
    bool holds_lease;
    bool running;
    bool awaiting;
    bool is_staged; /* a replay among loads: the command says which names it leaves bound */
    bool asked_password;
    bool opened_comm;
    bool is_interactive; /* it asked for input, or sent anything on a comm */
    bool error_shown;
    enum state shown_state; /* the last commit can still change the ending */
    json_t *done;           /* the runner's last frame, and its parts */
    struct blob *payload;
    struct blob *withheld_error; /* the runner's, which a limit's own error is to stand for */
    struct blob *expression_values;
    struct command_run *command;
    struct recall *recall;
    struct orders *orders;
    int claim; /* the socket of a kernel that this cell attaches to, or -1 */
    struct timer settling;
    double settle_by;
    void (*finished)(struct execution *execution);
};

/* A runner's input() that a client has yet to answer. */
struct prompt {
    struct runner *runner; /* NULL when there is none */
    json_int_t call;
    bool is_password;
    struct blob *content;
    struct timer retry;
};

/* One queue of requests that are served in turn, and the work that is under way for it. */
struct shell {
    struct kernel *kernel;
    char *id;           /* NULL for the main shell */
    struct shell *next; /* the subshells follow that, oldest first */
    bool is_deleted;    /* it goes once it has served what it has */
    struct request_queue queue;
    double last_arrival;
    struct request *current;     /* the request being served */
    struct request *aside;       /* a comm message served out of turn, or for a subshell */
    struct execution *execution; /* the innermost one */
    struct prompt prompt;
};

/* A kernel's hold on its client, under linger. */
struct lingering {
    struct mailbox tether; /* its fd is -1 while there is no client */
    double left;           /* when the client went, by the wall clock; else 0 */
    double ends;           /* by the monotonic one */
    struct timer limit;
};

struct catchup {
    bool is_keeping; /* there is no client */
    struct outbox unseen;
    struct request *request; /* the attach cell, until it is answered */
    char *client;            /* the session of the client that attached last, or NULL */
    double reconnect_by;
    struct timer retry;
};

struct listing {
    char *notebook; /* NULL when the client has not said */
    char *folder;
    double started;
    const char *state; /* these two as the card has them; NULL when there is no card */
    bool has_run;
    int socket;
    loop_fn *on_visitor;
};

/* Output that a closed page missed. */
struct unseen {
    char *page;   /* the client from which a person last ran a cell */
    char *news;   /* for the next other one */
    double since; /* when the first cell began whose reply found its client gone; 0 for none */
    struct strv pages_with_extension;
};

struct kernel {
    struct loop *loop;
    const struct settings *settings;
    struct connection connection;
    struct workspace workspace;
    struct runner_options runner_options;
    struct cell_session session;

    struct wire *wire;
    struct output *output;
    struct recorder *recorder;
    struct observer *observer;
    struct gate *gate;
    struct worker *worker;       /* made on first use */
    struct saves *saves;         /* likewise */
    struct launching *launching; /* likewise */
    struct runner runners[LANGUAGE_COUNT];
    struct strv passwords;   /* that no snapshot may hold */
    struct strv credentials; /* the paths of files with more of those */

    struct shell shell;
    bool is_muted; /* the queues are full, so the shell socket is not read */
    struct request_queue control;
    struct question **questions; /* that the comm is answering */
    size_t question_count;

    json_t *hello; /* the first runner's own account of itself */
    struct timer hello_patience;
    struct output_target background;
    struct strv notices;     /* for the next cell that someone will see */
    char *greeting;          /* the same, if that is the first and a person runs it */
    bool has_told_of_change; /* to the installed files */
    bool has_greeted;
    bool has_looked_for_kernels;
    struct unseen unseen;
    bool warned_of_sandbox;
    int64_t last_callback_index;
    struct timer congestion;

    struct lingering linger;
    struct catchup catchup;
    struct listing listing;
    struct visitors *visitors; /* NULL without linger */
    struct tether *tether;     /* what this process goes on as, having handed its client over */

    bool closing;     /* it takes no more cells */
    bool saves_last;  /* and has yet to save its variables */
    bool is_retiring; /* its runners were asked to exit */
    struct timer closing_patience;
    struct timer saving_patience;
    struct parent_watch parent;
};

/* request.c: a request's life, and what is said in answer to it. */
/* Takes the message. */
struct request *request_new(struct kernel *kernel, struct message *message);
/* Frees a request that has not begun, but for its message. */
struct message *request_unwrap(struct request *request);
void queue_init(struct request_queue *queue);
void queue_add(struct request_queue *queue, struct request *request);
/* `link` is the queue's `first`, or the `next` of a request in it. */
struct request *queue_take(struct request_queue *queue, struct request **link);
void queue_free(struct request_queue *queue);
void publish_status(struct kernel *kernel, const struct blob *parent, const char *state);
/* Publishes busy, as request_announce does. */
void request_begin(struct request *request);
/* These take the content. `metadata` may be NULL. */
void request_publish(struct request *request, const char *type, struct buf *content);
/* Publishes once the work is under way, and at the latest before the loop sleeps. */
void request_announce(struct request *request, const char *type, struct buf *content);
/* False when the client is not connected. */
bool request_reply(struct request *request, struct blob *content, const struct blob *metadata);
/* Publishes idle and frees the request. */
void request_end(struct request *request);
/* Replies with the content, which it takes, and ends the request. */
void request_answer(struct request *request, struct buf *content);
/* Likewise, with an error. */
void request_refuse(struct request *request, const char *name, const char *sentence);

/* own_program.c: this program as a child. Each fills in a launch, but for its arguments. */
void own_program_launch(struct launch *launch, const struct kernel *kernel);
/* For a command that someone asked for, which may do no more than their cells could. */
void own_program_launch_command(struct launch *launch, const struct runner *runner, bool for_agent);

/* unseen.c: word of output that a closed page missed. */
/* A client has arrived. */
void unseen_look(struct kernel *kernel);
void unseen_note_lost_reply(const struct execution *execution);
/* The extension brings output back by itself, so its page needs no word. */
void unseen_note_extension(struct kernel *kernel, const struct message *question);
/* At the start of a cell. */
void unseen_tell(struct execution *execution);
void unseen_free(struct unseen *unseen);

/* comm.c: the gateway's own comm. */
/* Takes the message, and answers it out of turn, if it is addressed to that comm. */
bool comm_take(struct kernel *kernel, struct message *message);
void comm_free(struct kernel *kernel);

/* shell.c: the requests that wait their turn. */
void shell_init(struct shell *shell, struct kernel *kernel);
/* NULL when there are too many. */
struct shell *shell_add(struct kernel *kernel, const char *id);
/* NULL unless there is such a subshell. */
struct shell *shell_find(struct kernel *kernel, const char *id);
/* Takes the message, and queues it for the shell that it names. */
void shell_accept(struct kernel *kernel, struct message *message);
/* Queues what has arrived on the shell socket. */
void shell_receive(struct kernel *kernel);
/* The same for control, whose queue is the kernel's. */
void shell_receive_control(struct kernel *kernel);
/* The cells that have arrived so far will be answered without being run. */
void shell_abort_queued(struct shell *shell);
/* Whether a request is being served. */
bool shell_is_busy(const struct shell *shell);
/* These two ask of every shell. */
bool shells_are_busy(const struct kernel *kernel);
bool shells_have_work(const struct kernel *kernel);

/* subshells.c: making and ending them. */
bool subshells_are_offered(const struct kernel *kernel);
json_t *subshells_list(const struct kernel *kernel);
void handle_create_subshell(struct request *request);
void handle_delete_subshell(struct request *request);
void handle_list_subshell(struct request *request);
void subshells_drop_deleted(struct kernel *kernel);
void subshells_free(struct kernel *kernel);

/* execution.c: a cell's life in the kernel. */
struct execution *execution_new(struct request *request, const struct cell_ports *ports,
                                const json_t *content, const json_t *metadata);
void execution_begin(struct execution *execution);
void execution_free(struct execution *execution);
struct runner *execution_runner(const struct execution *execution);
/* The runner's thread for it: a subshell's id, or NULL for the main one. */
const char *execution_subshell(const struct execution *execution);
/* The cell that this runner is running on that thread, or NULL. */
struct execution *running_execution(const struct runner *runner, const char *subshell);
/* The same for any thread, the main one first. */
struct execution *any_running_execution(const struct runner *runner);
/* The cell that a client sent to this shell, or NULL. */
struct execution *outermost_execution(const struct shell *shell);
uint64_t live_output_limit(const struct kernel *kernel, bool headless);

/* turns.c: which cells may run side by side. */
/* Gives a cell its turn if the other shells allow, and else has it wait for the next call. */
bool turn_take(struct execution *execution);
/* Whether a command of another shell is changing the variables. */
bool turn_is_withheld(const struct shell *shell);

/* catchup.c: what a client that attaches is shown. */
/* All output passes here. */
void catchup_publish(void *kernel, const struct outgoing *message);
void catchup_note_cell(const struct execution *execution);
/* The client has gone. */
void catchup_keep(struct kernel *kernel);
/* Queues an attach cell. Takes the message and the metadata. */
void catchup_begin(struct kernel *kernel, struct message *message, struct blob *reply_metadata);
bool catchup_reply(struct request *request, const struct blob *metadata);
/* The attach cell's turn has come. */
void catchup_end(void *request);
/* Whether a request's header is one that the present client would not know. */
bool catchup_is_forgotten(const struct kernel *kernel, const json_t *header);
void catchup_free(struct kernel *kernel);

/* listing.c: the card by which a kernel is found. */
void listing_init(struct kernel *kernel);
json_t *listing_card(const struct kernel *kernel);
/* Makes the card and its socket. False leaves the cause in errno. */
bool listing_write(struct kernel *kernel);
/* Writes the card again if there is one, and it is out of date. */
void listing_update(struct kernel *kernel);
/* `cell_id` is the frontend's, and may be NULL. */
void listing_learn_notebook(struct kernel *kernel, const char *cell_id);
/* A sentence, if this notebook has a kernel that lingers. */
char *listing_name_earlier_kernel(const struct kernel *kernel);
void listing_free(struct kernel *kernel);

/* saves.c: the saves that are under way. */
bool saves_begin(struct runner *runner, bool is_due);
/* Calls the execution's `finished` once the runner has made its copy for that save. */
void saves_hold_reply(struct execution *execution);
void saves_note_copy(struct runner *runner);
/* Says whether there was one. */
bool saves_call_off_uncopied(struct runner *runner);
bool saves_are_under_way(const struct runner *runner);
/* Calls back when there is none. One caller waits at a time. */
void saves_await(struct kernel *kernel, loop_fn *settled, void *context);
/* True if a caller was waiting, who is now never called. */
bool saves_stop_awaiting(struct kernel *kernel);
/* False while a save could not survive the next cell. An interrupt releases the cells. */
bool saves_let_cell_start(const struct request *request);
void saves_release_cells(struct kernel *kernel);
void saves_free(struct kernel *kernel);

/* saving.c: when variables are saved. */
/* Calls the execution's `finished`, once any save that it makes due would survive a kill. */
void saving_finish_cell(struct execution *execution);
/* A subshell's cell is about to start, and must not be in a copy that is yet to be made. */
void saving_make_way(struct runner *runner);
/* A widget's code has run. */
void saving_note_callback(struct runner *runner);
/* The command in that cell has loaded variables. */
void saving_note_load(struct runner *runner, const char *cell_id);
/* Saves now, or as the running cell ends, and after each cell from then on. */
void saving_hurry(struct runner *runner);
void saving_note_password(struct execution *execution, const char *password);
/* Saves what is unsaved, then does as saves_await. */
void saving_settle(struct kernel *kernel, loop_fn *settled, void *context);
/* For a runner that has just ended: what is safe, and how to get it. */
void saving_describe_loss(struct buf *text, const struct runner *runner);
void saving_free(struct kernel *kernel);

/* notices.c: news that no running cell can carry. */
/* Takes the sentence, and shows it with the next cell that someone will see. */
void keep_notice(struct kernel *kernel, char *sentence);
void keep_notice_of_idle_death(const struct runner *runner, const char *explanation);
/* For a request of this message type whose bad ending nobody sees. */
void keep_notice_of_ending(const struct runner *runner, const char *type,
                           const struct outcome *outcome);
/* Looks, off the loop, for variables that the notebook's previous kernel left. */
void notices_look_back(struct kernel *kernel);
/* `is_heard` when a person is there, and not a program that is saving the notebook. */
void show_notices(struct kernel *kernel, struct output_target *target, bool is_heard);

/* launching.c: runners on another machine. */

/* In place of confining it: calls supervisor_launch once there is a job, or will be none. */
void launching_start(struct runner *runner, struct launch *launch);
/* Whether the runner would have to wait for a job, which can take any time. */
bool launching_lacks_job(const struct runner *runner);
void launching_give_up(struct kernel *kernel);
/* For when the runners are gone. True once the job is too. */
bool launching_wind_up(struct kernel *kernel);
void launching_free(struct kernel *kernel);

/* runners.c: starting the runners, and holding them back. */
void runners_init(struct kernel *kernel, const struct runner_events *events);
/* Stops a runner whose sandbox no longer hides the ledger; under sandbox=auto, only warns. */
void runners_guard_ledger(struct kernel *kernel);
void runners_apply_back_pressure(void *kernel);

/* prompt.c: input(). */
void prompt_ask(struct runner *runner, const struct frame *frame);
/* Asks a client that has just attached. */
void prompt_repeat(struct shell *shell);
void prompt_take_reply(struct kernel *kernel, struct message *message);
/* Restarts the cell's clock, but still takes an answer: input() may outlast an interrupt. */
void prompt_stop_waiting(struct shell *shell);
void prompt_withdraw(struct shell *shell);

/* host.c: the calls of `host`. */
void host_call(struct runner *runner, const struct frame *frame);

/* orders.c: what a running command asks of the gateway. */
void orders_begin(struct execution *execution, int *commands_end);
/* The command has exited. Calls back, having freed the orders, once the latest is carried out. */
void orders_end(struct orders *orders, loop_fn *ended, void *context);

/* command.c: %cellgate. */
void command_run(struct execution *execution);
void command_interrupt(struct execution *execution);

/* caching.c: cache=true. */
/* Ends the cell with an earlier run's results, or else calls `run`. */
void caching_run(struct execution *execution, void (*run)(struct execution *execution));
void caching_interrupt(struct execution *execution);
/* Enters in the record what only the gateway saw, and keeps the cell from serving a later run. */
void caching_note_ending(struct execution *execution);

/* execute_reply.c: how a cell's ending reaches the client. */
/* Keeps an error message of the runner's from clients, until the next one or the cell's end. */
void execution_withhold_error(struct execution *execution, struct blob *content);
/* Publishes and records the error that the cell ends with, unless that is done already. */
void execution_show_error(struct execution *execution);
struct blob *execution_reply_metadata(const struct execution *execution);
void execution_reply(struct execution *execution);
void reply_aborted(struct request *request);

/* lifecycle.c: interrupts, signals and shutdown. */
void lifecycle_init(struct kernel *kernel);
void lifecycle_free(struct kernel *kernel);
void lifecycle_interrupt(struct kernel *kernel);
void lifecycle_close(void *kernel);
/* For an end that no client is waiting on. A running cell is told the reason. */
void lifecycle_save_and_close(struct kernel *kernel, const char *reason);
void handle_interrupt(struct request *request);
void handle_shutdown(struct request *request);
void lifecycle_stop_if_done(struct kernel *kernel);

/* linger.c: losing a client, and the time limit. */
/* Takes the socket. */
void linger_take_tether(struct kernel *kernel, int socket);
void linger_drop_tether(struct kernel *kernel);
/* Lets the client and its ports go. */
void linger_begin(struct kernel *kernel);
/* For a kernel that has no client: to its usual time, or so many seconds from now if that is later.
 */
void linger_set_limit(struct kernel *kernel, double at_least);
/* Tells the tether how the kernel has ended. */
void linger_end(struct kernel *kernel, const char *problem);

/* handover.c: giving the client to another kernel. */
/* A cell's last step, which is to reply unless it has attached. */
void handover_or_reply(struct execution *execution);

/* visitors.c: the socket through which a kernel is attached to or stopped. */
/* Returns NULL, or a sentence. */
char *visitors_open(struct kernel *kernel);
void visitors_close(struct kernel *kernel);

/* execute.c: the transaction's ports. */
void handle_execute(struct request *request);
/* Admits the cells that waited for another shell's, and says whether there was one. */
bool execute_admit_waiting(struct kernel *kernel);

/* forward.c: the other requests that a runner answers. */
void handle_code_request(struct request *request);
/* Has the runner translate the code in a reply, which it takes. */
void forward_history(struct request *request, struct buf *reply);
void handle_comm(struct request *request);
void handle_comm_info(struct request *request);
void handle_debug(struct request *request);
bool debugger_is_settled(const struct request *request);

/* info.c: the requests that the gateway answers. */
void handle_kernel_info(struct request *request);
void handle_connect(struct request *request);
void handle_history(struct request *request);
void info_await_hello(struct kernel *kernel);
void info_take_hello(struct kernel *kernel, json_t *hello);
bool info_is_known(const struct request *request);

/* routing.c: where what a runner says goes. */
extern const struct runner_events routing_events;

/* dispatch.c: the handler table, and whose turn it is. */
void dispatch_init(struct kernel *kernel);
void dispatch_free(struct kernel *kernel);

#endif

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
#include "process/job.h"
#include "supervisor/runner_spec.h"
#include "supervisor/supervisor.h"
#include "wire/wire.h"

struct kernel;

/* A client's message, from its arrival to its idle. */
struct request {
    struct kernel *kernel;
    struct shell *shell; /* NULL for one that control answers at once */
    struct message *message;
    struct runner *runner;       /* the one that it was forwarded to */
    struct output_target target; /* of what its code prints */
    bool aborted;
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
    bool is_dirty;
    bool checks_all; /* code has run outside any cell */
    double seconds;  /* that replaying would take */
    struct timer pause;
    struct strv suspects; /* set by a cell that had a password or a credential in hand */
    char *problem;        /* of the latest save; NULL when it worked */
    struct strv left_out; /* by it */
};

struct runner {
    struct kernel *kernel;
    struct shell *shell; /* whose requests it serves */
    struct runner_spec spec;
    struct supervisor *supervisor;
    unsigned reopenings; /* of the ledger, when its sandbox was last known to hide that */
    bool confined;
    bool network_blocked;
    bool retired;
    struct unsaved unsaved;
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
    struct request_queue queue;
    bool muted; /* the queue is full, so the socket is not read */
    double last_arrival;
    struct request *current;     /* the request being served */
    struct request *aside;       /* a comm message served while a cell awaits */
    struct execution *execution; /* the innermost one */
    struct prompt prompt;
};

/* Output that a closed page missed. */
struct unseen {
    char *page;   /* the client from which a person last ran a cell */
    char *news;   /* for the next other one */
    double since; /* when the first cell began whose reply found its client gone; 0 for none */
    struct strv pages_with_extension;
};

struct parent_watch {
    pid_t pid;
    int fd; /* -1 where the system has no such descriptor, and a timer serves */
    struct timer next_check;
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
    struct worker *worker; /* made on first use */
    struct saving *saving; /* likewise */
    struct runner runners[LANGUAGE_COUNT];

    struct shell shell;
    struct request_queue control;
    struct question **questions; /* that the comm is answering */
    size_t question_count;

    json_t *hello; /* the first runner's own account of itself */
    struct timer hello_patience;
    struct output_target background;
    struct strv notices; /* for the next cell that someone will see */
    char *greeting;      /* the same, if that is the first and a person runs it */
    bool has_greeted;
    struct unseen unseen;
    bool warned_of_sandbox;
    int64_t last_callback_index;
    struct timer congestion;

    bool closing;
    struct timer closing_patience;
    struct parent_watch parent;
};

/* request.c: a request's life, and what is said in answer to it. */
/* Takes the message. */
struct request *request_new(struct kernel *kernel, struct message *message);
void queue_init(struct request_queue *queue);
void queue_add(struct request_queue *queue, struct request *request);
/* `link` is the queue's `first`, or the `next` of a request in it. */
struct request *queue_take(struct request_queue *queue, struct request **link);
void queue_free(struct request_queue *queue);
void publish_status(struct kernel *kernel, const struct blob *parent, const char *state);
/* Publishes busy, as request_announce does. */
void request_begin(struct request *request);
/* These three take the content. `metadata` may be NULL. */
void request_publish(struct request *request, const char *type, struct buf *content);
/* Publishes once the work is under way, and at the latest before the loop sleeps. */
void request_announce(struct request *request, const char *type, struct buf *content);
/* False when the client has gone. */
bool request_reply(struct request *request, struct blob *content, const struct blob *metadata);
/* Publishes idle and frees the request. */
void request_end(struct request *request);
/* Replies with the content, which it takes, and ends the request. */
void request_answer(struct request *request, struct buf *content);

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
/* Takes the message. */
void shell_accept(struct shell *shell, struct message *message);
/* Queues what has arrived on the shell socket. */
void shell_receive(struct shell *shell);
/* The cells that have arrived so far will be answered without being run. */
void shell_abort_queued(struct shell *shell);
/* Whether a request is being served. */
bool shell_is_busy(const struct shell *shell);

/* execution.c: a cell's life in the kernel. */
struct execution *execution_new(struct request *request, const struct cell_ports *ports,
                                const json_t *content, const json_t *metadata);
void execution_begin(struct execution *execution);
void execution_free(struct execution *execution);
struct runner *execution_runner(const struct execution *execution);
/* The cell that this runner is running, or NULL. */
struct execution *running_execution(const struct runner *runner);
uint64_t live_output_limit(const struct kernel *kernel, bool headless);

/* saving.c: when variables are saved. */
/* Calls the execution's `finished`, once any save that it makes due would survive a kill. */
void saving_finish_cell(struct execution *execution);
/* A runner has made its copy. */
void saving_note_copy(void *kernel);
/* A widget's code has run. */
void saving_note_callback(struct runner *runner);
/* The command in that cell has loaded variables. */
void saving_note_load(struct runner *runner, const char *cell_id);
void saving_note_password(struct execution *execution, const char *password);
/* Saves what is unsaved, and calls back when nothing is under way. One caller waits at a time. */
void saving_settle(struct kernel *kernel, loop_fn *settled, void *context);
/* True if a caller was waiting, who is now never called. */
bool saving_stop_settling(struct kernel *kernel);
/* False while a save could not survive the next cell. An interrupt releases the cells. */
bool saving_lets_cell_start(struct kernel *kernel);
void saving_release_cells(struct kernel *kernel);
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

/* runners.c: starting the runners, and holding them back. */
void runners_init(struct kernel *kernel, const struct runner_events *events);
/* Stops a runner whose sandbox no longer hides the ledger; under sandbox=auto, only warns. */
void runners_guard_ledger(struct kernel *kernel);
void runners_apply_back_pressure(void *kernel);

/* prompt.c: input(). */
void prompt_ask(struct runner *runner, const struct frame *frame);
void prompt_take_reply(struct shell *shell, struct message *message);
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
void execution_reply(struct execution *execution);
void reply_aborted(struct request *request);

/* execute.c: the transaction's ports. */
void handle_execute(struct request *request);

/* forward.c: the other requests that a runner answers. */
void handle_code_request(struct request *request);
void handle_comm(struct request *request);
void handle_comm_info(struct request *request);
void handle_debug(struct request *request);
bool debugger_is_settled(struct kernel *kernel);

/* info.c: the requests that the gateway answers. */
void handle_kernel_info(struct request *request);
void handle_connect(struct request *request);
void handle_history(struct request *request);
void info_await_hello(struct kernel *kernel);
void info_take_hello(struct kernel *kernel, json_t *hello);
bool info_is_known(struct kernel *kernel);

/* routing.c: where what a runner says goes. */
extern const struct runner_events routing_events;

/* lifecycle.c: interrupts, signals and shutdown. */
void lifecycle_init(struct kernel *kernel);
void lifecycle_free(struct kernel *kernel);
void handle_interrupt(struct request *request);
void handle_shutdown(struct request *request);
void lifecycle_stop_if_done(struct kernel *kernel);

/* dispatch.c: the handler table, and whose turn it is. */
void dispatch_init(struct kernel *kernel);
void dispatch_free(struct kernel *kernel);

#endif

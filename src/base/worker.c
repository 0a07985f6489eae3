#include "base/worker.h"

#include <signal.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/log.h"

struct task {
    struct worker *worker;
    loop_fn *work;
    loop_fn *done;
    void *context;
    struct task *next;
};

struct worker {
    struct loop *loop;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct task *queue;
    struct task **last;
    bool stopping;
    size_t unfinished; /* the loop's thread only */
};

pthread_t thread_start(void *(*run)(void *), void *context)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    if (pthread_create(&thread, NULL, run, context) != 0)
        fatal("cannot start a thread");
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return thread;
}

static void finish(void *context)
{
    struct task *task = context;
    task->worker->unfinished--;
    if (task->done != NULL)
        task->done(task->context);
    free(task);
}

static struct task *next_task(struct worker *worker)
{
    pthread_mutex_lock(&worker->lock);
    while (worker->queue == NULL && !worker->stopping)
        pthread_cond_wait(&worker->changed, &worker->lock);
    struct task *task = worker->queue;
    if (task != NULL)
        worker->queue = task->next;
    if (worker->queue == NULL)
        worker->last = &worker->queue;
    pthread_mutex_unlock(&worker->lock);
    return task;
}

static void *serve(void *context)
{
    struct worker *worker = context;
    for (struct task *task; (task = next_task(worker)) != NULL;) {
        task->work(task->context);
        loop_post(worker->loop, finish, task);
    }
    return NULL;
}

struct worker *worker_new(struct loop *loop)
{
    struct worker *worker = xcalloc(1, sizeof *worker);
    worker->loop = loop;
    worker->last = &worker->queue;
    pthread_mutex_init(&worker->lock, NULL);
    pthread_cond_init(&worker->changed, NULL);
    worker->thread = thread_start(serve, worker);
    return worker;
}

void worker_submit(struct worker *worker, loop_fn *work, loop_fn *done, void *context)
{
    struct task *task = xmalloc(sizeof *task);
    *task = (struct task){worker, work, done, context, NULL};
    worker->unfinished++;
    pthread_mutex_lock(&worker->lock);
    *worker->last = task;
    worker->last = &task->next;
    pthread_mutex_unlock(&worker->lock);
    pthread_cond_signal(&worker->changed);
}

bool worker_is_idle(const struct worker *worker)
{
    return worker->unfinished == 0;
}

void worker_destroy(struct worker *worker)
{
    pthread_mutex_lock(&worker->lock);
    worker->stopping = true;
    pthread_mutex_unlock(&worker->lock);
    pthread_cond_signal(&worker->changed);
    pthread_join(worker->thread, NULL);
    /* A `done` may submit more; with the thread gone, that runs here. */
    while (worker->unfinished > 0) {
        loop_run_posted(worker->loop);
        serve(worker);
    }
    pthread_mutex_destroy(&worker->lock);
    pthread_cond_destroy(&worker->changed);
    free(worker);
}

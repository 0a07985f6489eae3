/* The order of the transaction's steps, and how a step's verdict leads to the next. */
#include <stdlib.h>

#include "cell/steps.h"

enum { STARTS_OVER_HERE = 1, EVEN_AFTER_STOP = 2 };

/* docs/architecture.md describes these, and a test holds it to the same steps. */
static const struct step {
    enum step_verdict (*take)(struct cell *cell);
    unsigned flags;
} steps[] = {
    {step_admit, 0},
    {step_allocate, 0},
    {step_network_preflight, 0},
    {step_prepare, STARTS_OVER_HERE},
    {step_announce, 0},
    {step_guard, 0},
    {step_look_for_cancellation, 0},
    {step_run, 0},
    {step_capture, EVEN_AFTER_STOP},
    {step_record, EVEN_AFTER_STOP},
};

static size_t find_step(size_t from, unsigned flag)
{
    while (from < COUNT_OF(steps) && !(steps[from].flags & flag))
        from++;
    return from;
}

static size_t next_step(const struct cell *cell, enum step_verdict verdict)
{
    if (verdict == STEP_START_OVER)
        return find_step(0, STARTS_OVER_HERE);
    if (verdict == STEP_STOP)
        return cell->admitted ? find_step(cell->step + 1, EVEN_AFTER_STOP) : COUNT_OF(steps);
    return cell->step + 1;
}

/* Gives a port's answer to the step that waits for it. */
static enum step_verdict pass_answer(struct cell *cell)
{
    char *problem = cell->problem;
    cell->problem = NULL;
    cell->answered = false;
    enum step_verdict verdict = cell->then(cell, problem);
    free(problem);
    return verdict;
}

/* A loop rather than recursion, since most ports answer before they return. */
static void advance(struct cell *cell)
{
    cell->advancing = true;
    while (cell->step < COUNT_OF(steps)) {
        enum step_verdict verdict =
            cell->answered ? pass_answer(cell) : steps[cell->step].take(cell);
        if (verdict != STEP_WAIT) {
            cell->step = next_step(cell, verdict);
        } else if (!cell->answered) {
            cell->advancing = false;
            return;
        }
    }
    cell->ports->finished(cell);
}

void cell_begin(struct cell *cell)
{
    advance(cell);
}

void cell_resume(struct cell *cell, const char *problem)
{
    cell->answered = true;
    cell->problem = xstrdup(problem);
    if (!cell->advancing)
        advance(cell);
}

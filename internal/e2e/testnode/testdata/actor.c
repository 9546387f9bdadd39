// Idle processes that look, in /proc, like a training job.
//
// Run as `actor --plan FILE`, it forks the tree that FILE describes. Each process then runs this program
// again, under the name, arguments and variables it was given, and idles until the test closes descriptor 3.
// On that socket each reports "pid INDEX PID", then "ready", and "term PID" if it gets SIGTERM.
// One with the arguments `--crowd N` first forks N copies of itself, which report nothing.
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { TEST = 3 };

typedef struct { int parent, session, cuda; char *path, **argv, **env; } Proc;

static char *word(FILE *plan) {
    char *text = NULL;
    size_t size = 0;
    if (getdelim(&text, &size, 0, plan) < 0) exit(1);
    return text;
}

static char **words(FILE *plan) {
    int count = atoi(word(plan));
    char **list = calloc(count + 1, sizeof *list);
    for (int i = 0; i < count; i++) list[i] = word(plan);
    return list;
}

static void become(Proc *procs, int count, int self) {
    Proc *p = &procs[self];
    if (p->session) setsid();
    dprintf(TEST, "pid %d %d\n", self, getpid());
    for (int i = self + 1; i < count; i++)
        if (procs[i].parent == self && fork() == 0) become(procs, count, i);
    if (p->cuda) open("/dev/nvidiactl", O_RDONLY);
    execve(p->path, p->argv, p->env);
    _exit(1);
}

static void start(const char *path) {
    FILE *plan = fopen(path, "re");
    if (!plan) exit(1);
    int count = atoi(word(plan));
    Proc *procs = calloc(count, sizeof *procs);
    for (Proc *p = procs; p < procs + count; p++) {
        p->parent = atoi(word(plan));
        p->session = atoi(word(plan));
        p->cuda = atoi(word(plan));
        p->path = word(plan);
        p->argv = words(plan);
        p->env = words(plan);
    }
    become(procs, count, 0);
}

// A second thread, as every CUDA program has, so that a test can name the process by a thread's id.
static void *await_term(void *term) {
    int number;
    while (!sigwait(term, &number)) {
        dprintf(TEST, "term %d\n", getpid());
        if (!getenv("ACTOR_SURVIVES_TERM")) _exit(128 + SIGTERM);
    }
    return NULL;
}

static void leave(int number) { _exit(number == SIGUSR1); }

int main(int argc, char **argv) {
    if (argc == 3 && !strcmp(argv[1], "--plan")) start(argv[2]);
    signal(SIGCHLD, SIG_IGN);
    signal(SIGUSR1, leave);
    signal(SIGUSR2, leave);
    char byte;
    for (int i = argc == 3 && !strcmp(argv[1], "--crowd") ? atoi(argv[2]) : 0; i > 0; i--) {
        pid_t child = fork();
        if (child <= 0) return child < 0 || read(TEST, &byte, 1) != 0;
    }
    static sigset_t term;
    sigaddset(&term, SIGTERM);
    sigprocmask(SIG_BLOCK, &term, NULL);
    pthread_t thread;
    pthread_create(&thread, NULL, await_term, &term);
    dprintf(TEST, "ready\n");
    return read(TEST, &byte, 1) != 0;
}

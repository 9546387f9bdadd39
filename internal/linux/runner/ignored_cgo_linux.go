package runner

/*
#include <signal.h>

static char ignored[NSIG];

// A constructor runs before Go's runtime, which keeps SIG_IGN only for HUP and INT.
__attribute__((constructor)) static void note_ignored(void) {
	for (int number = 1; number < NSIG; number++) {
		struct sigaction action;
		ignored[number] = sigaction(number, 0, &action) == 0 && action.sa_handler == SIG_IGN;
	}
}

static int was_ignored(int number) { return number < NSIG && ignored[number]; }
*/
import "C"

import "syscall"

// wasIgnored reports whether this process was started with a signal ignored.
func wasIgnored(number syscall.Signal) bool { return C.was_ignored(C.int(number)) != 0 }

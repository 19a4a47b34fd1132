#include "stop.h"

#include <execinfo.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PREFIX "wheelproof emulator: "
enum { FAULT_STATUS = 70, LIMIT_STATUS = 71, LONGEST_MESSAGE = 2000, CACHE_LINE = 64 };

/* The line break in front keeps the message off a line that the program has left unfinished. */
static void say(const char *kind, const char *text) {
  dprintf(STDERR_FILENO, "\n" PREFIX "%s: %s\n", kind, text);
}

static _Noreturn void stop(int status, const char *kind, const char *format, va_list arguments) {
  static pthread_mutex_t first_to_stop = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&first_to_stop);
  char text[LONGEST_MESSAGE];
  vsnprintf(text, sizeof text, format, arguments);
  say(kind, text);
  _exit(status);
}

void stop_at_fault(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  stop(FAULT_STATUS, "fault", format, arguments);
}

void stop_not_emulated(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  stop(LIMIT_STATUS, "not emulated", format, arguments);
}

void stop_for_library(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  stop(LIMIT_STATUS, "needs a library", format, arguments);
}

void stop_broken(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  stop(LIMIT_STATUS, "failed", format, arguments);
}

void note_no_kernels(const char *target) {
  say("no built-in kernels for", target);
}

void note_host_call(const char *function, bool *is_noted) {
  if (!__atomic_exchange_n(is_noted, true, __ATOMIC_RELAXED))
    say("ran on the host", function);
}

/* Crashes. */

static const int CRASHES[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};
static struct sigaction earlier_actions[NSIG];

/* The linker puts these around this library's code. */
extern const char __ehdr_start[] __attribute__((visibility("hidden")));
extern const char __etext[] __attribute__((visibility("hidden")));

/* The crash may be in the C library, on this code's behalf, so every caller counts. */
static void on_crash(int signal) {
  enum { DEEPEST = 32 };
  void *callers[DEEPEST];
  bool is_ours = false;
  for (int i = backtrace(callers, DEEPEST) - 1; i > 0; i--) /* The first is this function. */
    is_ours |= (char *)callers[i] >= __ehdr_start && (char *)callers[i] < __etext;
  if (is_ours) {
    static const char line[] = "\n" PREFIX "failed: it crashed in its own code\n";
    if (write(STDERR_FILENO, line, sizeof line - 1) < 0)
      _exit(LIMIT_STATUS);
  }
  sigaction(signal, &earlier_actions[signal], NULL);
  raise(signal);
}

static void install_crash_handlers(void) {
  void *caller = NULL;
  backtrace(&caller, 1); /* Its first call loads a library, which a signal handler must not. */
  struct sigaction action = {.sa_handler = on_crash, .sa_flags = SA_ONSTACK};
  for (size_t i = 0; i < sizeof CRASHES / sizeof *CRASHES; i++)
    sigaction(CRASHES[i], &action, &earlier_actions[CRASHES[i]]);
}

void own_up_to_crashes(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, install_crash_handlers);
}

void *allocate(size_t bytes) {
  void *memory = NULL;
  if (posix_memalign(&memory, CACHE_LINE, bytes ? bytes : 1))
    stop_broken("this machine has no memory for %zu more bytes", bytes);
  return memset(memory, 0, bytes);
}

void *copy_of(const void *data, size_t bytes) {
  return memcpy(allocate(bytes), data, bytes);
}

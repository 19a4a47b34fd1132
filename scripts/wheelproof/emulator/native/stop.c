#include "stop.h"

#include <execinfo.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "threads.h"

#define LINE "\nwheelproof emulator: %s: %s" /* The program may have left a line unfinished. */
enum { FAULT_STATUS = 70, LIMIT_STATUS = 71, LONGEST_MESSAGE = 2000, CACHE_LINE = 64 };
enum { SECONDS_TO_LOCATE = 60 };

static int folder = -1;
static Locator *locate;
static uint64_t *launches; /* Of all the program's processes. NULL if nobody is watching. */

static uint64_t *map_counter(const char *name) {
  int file = openat(folder, name, O_RDWR | O_CLOEXEC);
  if (file < 0)
    return NULL;
  void *counter = mmap(NULL, sizeof(uint64_t), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  close(file);
  return counter == MAP_FAILED ? NULL : counter;
}

void report_to(const char *path, Locator *locator) {
  folder = open(path, O_DIRECTORY | O_CLOEXEC);
  locate = locator;
  if (folder >= 0)
    launches = map_counter("launches");
}

/* Of the messages under one name, the first stays, whichever process it came from. Returns its
   file, or -1. */
static int leave_message(const char *name, const char *kind, const char *text) {
  int file = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (file >= 0)
    dprintf(file, LINE, kind, text);
  return file;
}

static void print(const char *kind, const char *text) {
  dprintf(STDERR_FILENO, LINE "\n", kind, text);
}

static int exit_status;

/* The guard then ends the rest of the program, which might wait for ever for this process. */
static _Noreturn void end_process(int) {
  close(openat(folder, "stopped", O_WRONLY | O_CREAT, S_IRUSR | S_IWUSR));
  _exit(exit_status);
}

static _Noreturn void stop(int status, const char *kind, const char *format, va_list arguments) {
  static pthread_mutex_t first_to_stop = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&first_to_stop);
  exit_status = status;
  char text[LONGEST_MESSAGE];
  vsnprintf(text, sizeof text, format, arguments);
  int file = leave_message(kind, kind, text);
  print(kind, text);
  if (file >= 0) {
    signal(SIGALRM, end_process); /* Python may never get its lock. */
    alarm(SECONDS_TO_LOCATE);
    locate(text, calling_thread(), file);
    end_process(0);
  }
  _exit(status); /* Another process has stopped first, and may still be finding its place. */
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

void stop_broken(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  stop(LIMIT_STATUS, "failed", format, arguments);
}

/* A note keeps out of the program's output if it can. It is left each time, since one process may
   run several stages, and the folder is emptied after each. */
static void note(const char *kind, const char *text, bool is_new) {
  int file = leave_message(text, kind, text);
  if (file >= 0)
    close(file);
  else if (folder < 0 && is_new)
    print(kind, text);
}

void note_no_kernels(const char *target) {
  note("no built-in kernels for", target, true);
}

void note_launch(void) {
  static bool is_noted;
  if (!__atomic_exchange_n(&is_noted, true, __ATOMIC_RELAXED))
    note("ran", "kernels", false);
  if (launches)
    __atomic_fetch_add(launches, 1, __ATOMIC_RELAXED);
}

void note_host_call(const char *function, bool *is_noted) {
  note("ran on the host", function, !__atomic_exchange_n(is_noted, true, __ATOMIC_RELAXED));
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
    static const char line[] = "\nwheelproof emulator: failed: it crashed in its own code\n";
    int file = openat(folder, "crash", O_WRONLY | O_CREAT, S_IRUSR | S_IWUSR);
    if (write(file < 0 ? STDERR_FILENO : file, line, sizeof line - 1) < 0)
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

/* What the emulator says, and how it ends the process. messages.py reads it. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

#define EXPORT __attribute__((visibility("default")))
#define PRINTS __attribute__((format(printf, 1, 2)))

/* Adds to the file of a stop's message where in the program's Python that thread has got to. */
typedef void Locator(const char *message, pthread_t thread, int file);

/* Leave messages in this folder. Programs such as pytest take standard error for themselves. */
EXPORT void report_to(const char *path, Locator *locator);

/* A kernel did what would fault on a GPU. This counts against the wheels. */
PRINTS _Noreturn void stop_at_fault(const char *format, ...);

/* The program needs something that the emulator lacks. This says nothing about the wheels. */
EXPORT PRINTS _Noreturn void stop_not_emulated(const char *format, ...);

/* The emulator itself went wrong. This says nothing about the wheels either. */
PRINTS _Noreturn void stop_broken(const char *format, ...);

void note_no_kernels(const char *target);

/* Count a kernel for the display of progress, and say, once in a process, that one runs. */
void note_launch(void);

/* Say, once, that the host does the work of the library function in which this stands. */
#define NOTE_HOST_CALL()                                                                           \
  do {                                                                                             \
    static bool is_noted;                                                                          \
    note_host_call(__func__, &is_noted);                                                           \
  } while (0)
void note_host_call(const char *function, bool *is_noted);

/* From now on, a crash in the emulator's code says so before it takes its usual course. */
void own_up_to_crashes(void);

/* Zeroed memory of the host's, aligned for any vector. It stops the process if there is none. */
void *allocate(size_t bytes);
void *copy_of(const void *data, size_t bytes);

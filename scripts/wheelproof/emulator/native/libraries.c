/* Pass library calls to libraries/server.py, a helper process that starts at the first one. */
#include "libraries.h"

#include <pthread.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#include "helper.h"
#include "memory.h"
#include "settings.h"

DEFINE_HANDLE(hipblasCreate, hipblasDestroy, hipblasSetStream)
DEFINE_HANDLE(hipfftCreate, hipfftDestroy, hipfftSetStream)
DEFINE_HANDLE(hipsolverCreate, hipsolverDestroy, hipsolverSetStream)
DEFINE_HANDLE(hipsparseCreate, hipsparseDestroy, hipsparseSetStream)
DEFINE_HANDLE(miopenCreate, miopenDestroy, miopenSetStream)
DEFINE_DESCRIPTOR(miopenCreateTensorDescriptor, miopenDestroyTensorDescriptor)
DEFINE_DESCRIPTOR(miopenCreateConvolutionDescriptor, miopenDestroyConvolutionDescriptor)

EXPORT int miopenCreateWithStream(Handle **handle, Stream *stream) {
  miopenCreate(handle);
  return miopenSetStream(*handle, stream);
}

/* MIOpen fuses only some convolutions with a bias and an activation, and XLA takes the others
   apart. Here it fuses none, so that those steps run in the plugin's own kernels. */
EXPORT int miopenCompileFusionPlan(Handle *, void *) {
  enum { UNSUPPORTED_OPERATION = 8 };
  return UNSUPPORTED_OPERATION;
}

void require_allocated(const void *first, const void *last, size_t bytes, bool writes) {
  if (is_in_arena((uint64_t)first) && !may_access((uint64_t)first, (uint64_t)last, bytes, writes))
    stop_at_fault("a library is given an array at %p, which is not all allocated", first);
}

/* libraries/caller.py says what each kind of message holds. */
enum { CALL, JOB, READ, WRITE, DONE, LACKING, FAILED };

typedef struct {
  uint64_t kind, bytes;
  char data[];
} Message;

typedef struct {
  uint64_t count, bytes_each;
  char *starts[];
} Pieces;

static Helper helper = {"helper for library calls", -1};
static pthread_mutex_t one_call = PTHREAD_MUTEX_INITIALIZER;

static void leave_helper_to_parent(void) {
  close(helper.socket);
  helper.socket = -1;
  pthread_mutex_init(&one_call, NULL);
}

__attribute__((constructor)) static void watch_for_forks(void) {
  pthread_atfork(NULL, NULL, leave_helper_to_parent);
}

static Message *new_message(uint64_t kind, uint64_t bytes) {
  Message *message = allocate(sizeof *message + bytes + 1); /* Text then ends in a zero byte. */
  *message = (Message){kind, bytes};
  return message;
}

static void send_pieces(const Pieces *pieces) {
  for (size_t i = 0; i < pieces->count; i++)
    require_allocated(pieces->starts[i], pieces->starts[i], pieces->bytes_each, false);
  char *data = allocate(pieces->count * pieces->bytes_each);
  for (size_t i = 0; i < pieces->count; i++)
    memcpy(data + i * pieces->bytes_each, pieces->starts[i], pieces->bytes_each);
  send_to(&helper, data, pieces->count * pieces->bytes_each);
  free(data);
}

static void store_pieces(const Pieces *pieces) {
  const char *data = (const char *)(pieces->starts + pieces->count);
  for (size_t i = 0; i < pieces->count; i++) {
    require_allocated(pieces->starts[i], pieces->starts[i], pieces->bytes_each, true);
    memcpy(pieces->starts[i], data + i * pieces->bytes_each, pieces->bytes_each);
  }
}

/* Send a CALL or a JOB, and lend this process's memory until the answer comes: a JOB or DONE. */
static Message *ask(const Message *request) {
  pthread_mutex_lock(&one_call);
  if (helper.socket < 0)
    start_helper(&helper, "libraries.server", setting("PACKAGES"), NULL);
  send_to(&helper, request, sizeof *request + request->bytes);
  while (true) {
    Message header;
    receive_from(&helper, &header, sizeof header);
    Message *message = new_message(header.kind, header.bytes);
    receive_from(&helper, message->data, message->bytes);
    switch (message->kind) {
    case READ:
      send_pieces((Pieces *)message->data);
      break;
    case WRITE:
      store_pieces((Pieces *)message->data);
      break;
    case LACKING:
      stop_not_emulated("%s", message->data);
    case FAILED:
      stop_broken("%s", message->data);
    default:
      pthread_mutex_unlock(&one_call);
      return message;
    }
    free(message);
  }
}

static void run_job(const void *job) {
  free(ask(job));
}

int call_helper(const char *function, const Words *words, const char *noted_as, bool *is_noted) {
  Message *call = new_message(CALL, sizeof *words + strlen(function));
  memcpy(mempcpy(call->data, words, sizeof *words), function, strlen(function) + 1);
  Message *answer = ask(call);
  if (answer->kind == JOB) {
    note_host_call(noted_as, is_noted);
    const Handle *handle = (Handle *)words->each[0];
    enqueue(handle->stream, (Work){run_job, answer, sizeof *answer + answer->bytes});
  }
  free(call);
  free(answer);
  return LIBRARY_SUCCESS;
}

/* The body of each stand-in that environment.py makes for the helper. On x86-64 an integer or a
   pointer is passed as one word, and the words after a call's last are the caller's own stack. */
EXPORT int call_on_host(const char *function, bool *is_noted, void *first, va_list rest) {
  Words words = {{(uint64_t)first}};
  for (int i = 1; i < MOST_ARGUMENTS; i++)
    words.each[i] = va_arg(rest, uint64_t);
  return call_helper(function, &words, function, is_noted);
}

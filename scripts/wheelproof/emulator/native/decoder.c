#include "decoder.h"

#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "settings.h"
#include "stop.h"

static FILE *requests, *replies;

static void spawn(void) {
  char *start = "import sys; sys.path[:] = sys.argv.pop(1).split(':');"
                "from wheelproof.emulator.decoding.server import main; main()";
  char *command[] = {setting("PYTHON"), "-Ic", start, setting("PYTHON_PATH"), setting("LLVM"),
                     setting("TARGET"), NULL};
  int down[2];
  int up[2];
  if (pipe2(down, O_CLOEXEC) || pipe2(up, O_CLOEXEC))
    stop_broken("it cannot make a pipe to its decoder");
  posix_spawn_file_actions_t streams;
  posix_spawn_file_actions_init(&streams);
  posix_spawn_file_actions_adddup2(&streams, down[0], STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&streams, up[1], STDOUT_FILENO);
  if (posix_spawn(NULL, command[0], &streams, NULL, command, environ))
    stop_broken("it cannot start its decoder");
  posix_spawn_file_actions_destroy(&streams);
  close(down[0]);
  close(up[1]);
  requests = fdopen(down[1], "w");
  replies = fdopen(up[0], "r");
}

void start_decoder(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, spawn);
}

static void require_transfer(bool is_complete) {
  if (!is_complete)
    stop_broken("its decoder has ended");
}

void *ask_decoder(Question question, uint32_t module, const void *data, size_t bytes) {
  static pthread_mutex_t one_question = PTHREAD_MUTEX_INITIALIZER;
  start_decoder();
  DecoderRequest request = {question, module, bytes};
  Reply reply;
  pthread_mutex_lock(&one_question);
  require_transfer(fwrite(&request, sizeof request, 1, requests) == 1);
  require_transfer(fwrite(data, 1, bytes, requests) == bytes);
  require_transfer(fflush(requests) == 0);
  require_transfer(fread(&reply, sizeof reply, 1, replies) == 1);
  char *answer = allocate(reply.bytes + 1);
  require_transfer(fread(answer, 1, reply.bytes, replies) == reply.bytes);
  pthread_mutex_unlock(&one_question);

  if (reply.status == NOT_EMULATED)
    stop_not_emulated("%s", answer);
  if (reply.status == ANSWERED)
    return answer;
  free(answer);
  return NULL;
}

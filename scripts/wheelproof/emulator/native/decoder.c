#include "decoder.h"

#include <pthread.h>
#include <stdlib.h>

#include "helper.h"
#include "settings.h"
#include "stop.h"

static Helper decoder = {"decoder", -1};

static void spawn(void) {
  start_helper(&decoder, "decoding.server", setting("LLVM"), setting("TARGET"));
}

void start_decoder(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, spawn);
}

void *ask_decoder(Question question, uint32_t module, const void *data, size_t bytes) {
  static pthread_mutex_t one_question = PTHREAD_MUTEX_INITIALIZER;
  start_decoder();
  DecoderRequest request = {question, module, bytes};
  Reply reply;
  pthread_mutex_lock(&one_question);
  send_to(&decoder, &request, sizeof request);
  send_to(&decoder, data, bytes);
  receive_from(&decoder, &reply, sizeof reply);
  char *answer = allocate(reply.bytes + 1);
  receive_from(&decoder, answer, reply.bytes);
  pthread_mutex_unlock(&one_question);

  if (reply.status == NOT_EMULATED)
    stop_not_emulated("%s", answer);
  if (reply.status == ANSWERED)
    return answer;
  free(answer);
  return NULL;
}

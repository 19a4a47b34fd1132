#include "helper.h"

#include <errno.h>
#include <spawn.h>
#include <sys/socket.h>
#include <unistd.h>

#include "settings.h"
#include "stop.h"

void start_helper(Helper *helper, char *module, char *first, char *second) {
  char *start = "import importlib, sys; sys.path[:] = sys.argv.pop(1).split(':');"
                "importlib.import_module('wheelproof.emulator.' + sys.argv.pop(1)).main()";
  char *command[] = {
      setting("PYTHON"), "-Ic", start, setting("PYTHON_PATH"), module, first, second, NULL};
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
    stop_broken("it cannot make a socket for its %s", helper->name);
  posix_spawn_file_actions_t streams;
  posix_spawn_file_actions_init(&streams);
  posix_spawn_file_actions_adddup2(&streams, ends[1], STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&streams, STDERR_FILENO, STDOUT_FILENO);
  if (posix_spawn(NULL, command[0], &streams, NULL, command, environ))
    stop_broken("it cannot start its %s", helper->name);
  posix_spawn_file_actions_destroy(&streams);
  close(ends[1]);
  helper->socket = ends[0];
}

static size_t bytes_moved(const Helper *helper, ssize_t result) {
  if (result < 0 && errno == EINTR)
    return 0;
  if (result <= 0)
    stop_broken("its %s has ended", helper->name);
  return result;
}

void send_to(const Helper *helper, const void *data, size_t bytes) {
  for (const char *next = data, *end = next + bytes; next < end;)
    next += bytes_moved(helper, send(helper->socket, next, end - next, MSG_NOSIGNAL));
}

void receive_from(const Helper *helper, void *data, size_t bytes) {
  for (char *next = data, *end = next + bytes; next < end;)
    next += bytes_moved(helper, recv(helper->socket, next, end - next, 0));
}

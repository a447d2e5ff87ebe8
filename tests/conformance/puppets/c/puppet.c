/* Reads orders, a line each, until standard input ends. */
#include "puppet.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <stdlib.h>
#include <unistd.h>

struct input {
    struct puppet puppet;
    struct evbuffer *bytes;
};

static void on_input(evutil_socket_t fd, short events, void *context) {
    (void)events;
    struct input *input = context;
    if (evbuffer_read(input->bytes, fd, -1) <= 0) {
        event_base_loopbreak(input->puppet.loop);
        return;
    }
    for (char *line; (line = evbuffer_readln(input->bytes, NULL, EVBUFFER_EOL_LF)) != NULL;) {
        json_error_t error;
        json_t *fields = json_loads(line, 0, &error);
        if (fields == NULL) {
            fprintf(stderr, "puppet: %s\n", error.text);
            abort();
        }
        free(line);
        order_start(&input->puppet, fields);
    }
}

int main(void) {
    struct input input = {{.loop = event_base_new(), .holds = json_object()}, evbuffer_new()};
    struct event *readable =
        event_new(input.puppet.loop, STDIN_FILENO, EV_READ | EV_PERSIST, on_input, &input);
    setvbuf(stdout, NULL, _IOLBF, 0);
    event_add(readable, NULL);
    event_base_dispatch(input.puppet.loop);
    tl_async_close(input.puppet.client);
    event_free(readable);
    evbuffer_free(input.bytes);
    json_decref(input.puppet.holds);
    event_base_free(input.puppet.loop);
    return 0;
}

/* Calls libtideline's time functions for test_times.py. Each line of input is a call's name and
 * arguments between tabs, and each line of output its result or its error. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tideline.h>

static char *rest;

static const char *take_text(void) {
    const char *text = strsep(&rest, "\t");
    return text != NULL ? text : "";
}

static int64_t take_number(void) {
    return strtoll(take_text(), NULL, 10);
}

static struct tl_time_domain take_domain(void) {
    uint32_t id = (uint32_t)take_number();
    return (struct tl_time_domain){id, take_text()};
}

/* For the calls whose result is a number. */
static enum tl_code compute(const char *name, struct tl_time_domain domain,
                            struct tl_timestamp *result) {
    if (strcmp(name, "parse") == 0) {
        return tl_timestamp_parse(domain, take_text(), result);
    }
    struct tl_timestamp ts = {domain.id, take_number()};
    if (strcmp(name, "add") == 0) {
        int64_t duration_ns;
        enum tl_code code = tl_duration_from_text(take_text(), &duration_ns);
        return code == TL_OK ? tl_timestamp_add(domain, ts, duration_ns, result) : code;
    }
    struct tl_time_domain other = take_domain();
    if (strcmp(name, "cast") == 0) {
        enum tl_code code = tl_timestamp_cast(domain, ts, other, result);
        return code == TL_OK ? tl_check_domain(*result, other.id) : code;
    }
    int order = 0;
    enum tl_code code = tl_timestamp_compare(
        domain, ts, other, (struct tl_timestamp){other.id, take_number()}, &order);
    result->ticks = order;
    return code;
}

static enum tl_code call(const char *name, char *text, size_t size) {
    if (strcmp(name, "duration") == 0) {
        int64_t duration_ns;
        enum tl_code code = tl_duration_from_text(take_text(), &duration_ns);
        return code == TL_OK ? tl_duration_to_text(duration_ns, text, size) : code;
    }
    struct tl_time_domain domain = take_domain();
    struct tl_timestamp ts = {.domain_id = domain.id};
    if (strcmp(name, "print") == 0) {
        ts.ticks = take_number();
        return tl_timestamp_print(domain, ts, text, rest != NULL ? (size_t)take_number() : size);
    }
    enum tl_code code = compute(name, domain, &ts);
    snprintf(text, size, "%" PRId64, ts.ticks);
    return code;
}

int main(void) {
    static char line[1024];
    while (fgets(line, sizeof line, stdin) != NULL) {
        char text[TL_TIME_TEXT_SIZE];
        line[strcspn(line, "\n")] = '\0';
        rest = line;
        if (call(take_text(), text, sizeof text) == TL_OK) {
            puts(text);
        } else {
            printf("%s: %s\n", tl_last_error()->name, tl_last_error()->message);
        }
    }
}

// Stands in for kperfdata.framework: the CPU's event database, and placing events in counters. Its
// structures are unlike Apple's, so that code which looks inside them fails.
#include "tests/model/darwin/frameworks/host.h"

#include <stdlib.h>

kp_xnu_host *kp_xnu_framework_host;

enum {
    INVALID_ARGUMENT = 1,
    BUFFER_TOO_SMALL = 4,
    DB_NOT_FOUND = 7,
    EVENT_NOT_FOUND = 11,
    CONFLICTING_EVENTS = 12,
    COUNTERS_NOT_FORCED = 13,
    CHECK_ERRNO = 15,
};

enum { MAX_EVENTS = 16, USER_ONLY = 1 };

typedef const kp_xnu_chip_event kpep_event;

typedef struct {
    const kp_xnu_chip_facts *chip;
} kpep_db;

typedef struct {
    const kp_xnu_chip_facts *chip;
    bool forced;
    size_t count;
    struct {
        kpep_event *placed;
        unsigned counter;
        uint32_t flags;
    } events[MAX_EVENTS];
} kpep_config;

// An injected error above the framework's own codes is an errno.
#define ENTER(valid)                                                                               \
    do {                                                                                           \
        const kp_xnu_host *host = kp_xnu_framework_host;                                           \
        int injected = host->enter(host->calls->context, __func__);                                \
        if (injected)                                                                              \
            return injected < CHECK_ERRNO ? injected : CHECK_ERRNO;                                \
        if (!(valid))                                                                              \
            return INVALID_ARGUMENT;                                                               \
    } while (0)

static void *create(size_t size) {
    void *object = calloc(1, size);
    if (!object)
        abort();
    kp_xnu_framework_host->live_objects++;
    return object;
}

static void destroy(void *object) {
    kp_xnu_framework_host->live_objects -= object != NULL;
    free(object);
}

static kpep_event *find(const kp_xnu_chip_facts *chip, const char *name) {
    for (kpep_event *event = chip->events; event < chip->events + chip->event_count; event++)
        if (!strcmp(event->name, name) || (event->alias && !strcmp(event->alias, name)))
            return event;
    return NULL;
}

int kpep_db_create(const char *name, kpep_db **db) {
    ENTER(db);
    const kp_xnu_chip_facts *chip = kp_xnu_framework_host->chip;
    if (!chip || (name && strcmp(name, chip->database) != 0))
        return DB_NOT_FOUND;
    *db = create(sizeof **db);
    (*db)->chip = chip;
    return 0;
}

void kpep_db_free(kpep_db *db) {
    destroy(db);
}

int kpep_db_counters_count(kpep_db *db, uint8_t classes, size_t *count) {
    ENTER(db && count);
    *count = (classes & 1 ? db->chip->fixed_count : 0) +
             (classes & 2 ? db->chip->configurable_count : 0);
    return 0;
}

int kpep_db_events_count(kpep_db *db, size_t *count) {
    ENTER(db && count);
    *count = db->chip->event_count;
    return 0;
}

int kpep_db_events(kpep_db *db, kpep_event **events, size_t size) {
    ENTER(db && events);
    if (size < db->chip->event_count * sizeof *events)
        return BUFFER_TOO_SMALL;
    for (size_t i = 0; i < db->chip->event_count; i++)
        events[i] = &db->chip->events[i];
    return 0;
}

int kpep_db_event(kpep_db *db, const char *name, kpep_event **event) {
    ENTER(db && name && event);
    *event = find(db->chip, name);
    return *event ? 0 : EVENT_NOT_FOUND;
}

int kpep_event_name(kpep_event *event, const char **name) {
    ENTER(event && name);
    *name = event->name;
    return 0;
}

int kpep_event_alias(kpep_event *event, const char **alias) {
    ENTER(event && alias);
    *alias = event->alias;
    return 0;
}

int kpep_event_description(kpep_event *event, const char **description) {
    ENTER(event && description);
    *description = event->description;
    return 0;
}

int kpep_config_create(kpep_db *db, kpep_config **config) {
    ENTER(db && config);
    *config = create(sizeof **config);
    (*config)->chip = db->chip;
    return 0;
}

void kpep_config_free(kpep_config *config) {
    destroy(config);
}

int kpep_config_force_counters(kpep_config *config) {
    ENTER(config);
    config->forced = true;
    return 0;
}

// Takes the lowest free counter, whatever later events may need. A fixed event gives way to its
// twin on Intel, and when it must count in user mode alone.
int kpep_config_add_event(kpep_config *config, kpep_event **event, uint32_t flags,
                          uint32_t *conflicts) {
    ENTER(config && event && *event);
    if (!config->forced && !config->chip->is_intel)
        return COUNTERS_NOT_FORCED;
    kpep_event *placed = *event;
    if (placed->fallback && (config->chip->is_intel || (flags & USER_ONLY)))
        placed = find(config->chip, placed->fallback);
    uint32_t free_counters = placed->counters, holders = 0;
    for (size_t i = 0; i < config->count; i++) {
        holders |= (placed->counters >> config->events[i].counter & 1) << i;
        free_counters &= ~(1U << config->events[i].counter);
    }
    if (!free_counters) {
        if (conflicts)
            *conflicts = holders;
        return CONFLICTING_EVENTS;
    }
    config->events[config->count].placed = placed;
    config->events[config->count].counter = (unsigned)__builtin_ctz(free_counters);
    config->events[config->count++].flags = flags;
    return 0;
}

static uint32_t classes_of(const kpep_config *config) {
    uint32_t classes = 0;
    for (size_t i = 0; i < config->count; i++)
        classes |= config->events[i].counter < config->chip->fixed_count ? 1 : 2;
    return classes;
}

int kpep_config_kpc_classes(kpep_config *config, uint32_t *classes) {
    ENTER(config && classes);
    *classes = classes_of(config);
    return 0;
}

// Intel's fixed class takes one word, which comes first.
static size_t first_configurable_word(const kpep_config *config) {
    return config->chip->is_intel && (classes_of(config) & 1);
}

static size_t word_count(const kpep_config *config) {
    return first_configurable_word(config) +
           (classes_of(config) & 2 ? config->chip->configurable_count : 0);
}

int kpep_config_kpc(kpep_config *config, uint64_t *words, size_t size) {
    ENTER(config && words);
    if (size < word_count(config) * sizeof *words)
        return BUFFER_TOO_SMALL;
    memset(words, 0, word_count(config) * sizeof *words);
    words += first_configurable_word(config);
    for (size_t i = 0; i < config->count; i++) {
        unsigned counter = config->events[i].counter;
        bool user_only = config->events[i].flags & USER_ONLY;
        uint64_t modes = user_only ? 0x30000 : 0;
        if (config->chip->is_intel)
            modes = 0x400000 | (user_only ? 0x10000 : 0x30000);
        if (counter >= config->chip->fixed_count)
            words[counter - config->chip->fixed_count] = config->events[i].placed->selector | modes;
    }
    return 0;
}

// Each event's place among the values of the configuration's own classes.
int kpep_config_kpc_map(kpep_config *config, size_t *places, size_t size) {
    ENTER(config && places);
    if (size < config->count * sizeof *places)
        return BUFFER_TOO_SMALL;
    size_t skipped = classes_of(config) & 1 ? 0 : config->chip->fixed_count;
    for (size_t i = 0; i < config->count; i++)
        places[i] = config->events[i].counter - skipped;
    return 0;
}

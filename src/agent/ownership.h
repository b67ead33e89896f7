// Who the store belongs to, and which files root may trust.
#pragma once

#include "base/error.h"

#include <sys/types.h>

typedef struct {
    uid_t user;
    gid_t group;
    char name[256]; // The number, for a user without a name.
} kp_store_owner;

// name is a user's name or number. NULL means sudo's caller, or else this process's user.
bool kp_store_owner_find(const char *name, kp_store_owner *owner, kp_error *error);

// For root: makes the installed store for this owner, unless it is there. With no owner, it makes
// only the folder above.
bool kp_make_installed_store(const kp_store_owner *owner, kp_error *error);
// For the owner: makes the store if need be, and sees that it is private. Returns its real path,
// for the caller to free.
char *kp_prepare_store(const char *store, kp_error *error);
// Root does not read or write in another user's folder: it becomes that user first.
bool kp_become_owner_of(const char *store, kp_error *error);

// The real path of a file that only root can change or replace, for the caller to free; else NULL.
char *kp_root_only_path(const char *path, kp_error *error);

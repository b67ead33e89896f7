#include "src/record/recording_file.h"

#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static bool fail_to_keep(const kp_recording_file *file, int reason, kp_error *error) {
    kp_error_set_os(error, reason, "cannot keep %s as %s", file->output.name, file->old_path);
    kp_error_remedy(error, "choose another place with -o");
    return false;
}

static bool has_type(const char *path, mode_t type) {
    struct stat status;
    return lstat(path, &status) == 0 && (status.st_mode & S_IFMT) == type;
}

bool kp_recording_file_open(kp_recording_file *file, const char *path, kp_error *error) {
    *file = (kp_recording_file){0};
    if (!kp_output_open(&file->output, path, KP_OUTPUT_BINARY | KP_OUTPUT_PRIVATE, error))
        return false;
    if (!file->output.final_path)
        return true;
    file->path = kp_copy_string(file->output.final_path);
    file->old_path = kp_format("%s.old", file->path);
    if (has_type(file->path, S_IFREG) && has_type(file->old_path, S_IFDIR))
        return fail_to_keep(file, EISDIR, error);
    return true;
}

void kp_recording_file_deinit(kp_recording_file *file) {
    kp_output_deinit(&file->output);
    free(file->path);
    free(file->old_path);
}

bool kp_recording_file_is_stdout(const kp_recording_file *file) {
    struct stat own, standard;
    return fstat(file->output.descriptor, &own) == 0 && fstat(STDOUT_FILENO, &standard) == 0 &&
           own.st_dev == standard.st_dev && own.st_ino == standard.st_ino && !S_ISCHR(own.st_mode);
}

bool kp_recording_file_put_in_place(kp_recording_file *file, kp_error *error) {
    if (!file->path)
        return true;
    if (has_type(file->path, S_IFREG)) {
        if (rename(file->path, file->old_path) != 0)
            return fail_to_keep(file, errno, error);
        file->moved_old = true;
    }
    // Committing closes the output, so writing goes on through a second descriptor.
    int descriptor = fcntl(file->output.descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (descriptor < 0)
        return kp_fail_os(error, errno, "cannot write %s", file->output.name);
    file->is_in_place = kp_output_commit(&file->output, error);
    file->output.descriptor = descriptor;
    return file->is_in_place;
}

bool kp_recording_file_close(kp_recording_file *file, kp_error *error) {
    if (!kp_output_commit(&file->output, error))
        return false;
    if (!file->path)
        return true;
    // A network file system may report a full disk only now.
    int result = close(file->output.descriptor);
    file->output.descriptor = -1;
    return result == 0 || kp_fail_os(error, errno, "cannot write %s", file->output.name);
}

void kp_recording_file_withdraw(kp_recording_file *file) {
    bool is_replaced = file->moved_old && rename(file->old_path, file->path) == 0;
    if (file->is_in_place && !is_replaced)
        unlink(file->path);
    file->is_in_place = file->moved_old = false;
}

/* Each OpenJ9 JVM has a folder inside a common one, and all of them wait on one semaphore. The
 * caller leaves a port and a key in the folder of the JVM that it wants, and wakes them all; that
 * JVM calls the port. No signal is involved. */
#include "cli/jvm/attach.h"

#include "cli/jvm/interrupt.h"
#include "cli/jvm/launch.h"
#include "cli/jvm/replies.h"
#include "cli/jvm/sockets.h"
#include "cli/jvm/target_files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>
#include <sys/sem.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    JVM_LIMIT = 512,
    SEMAPHORE_PROJECT = 0xa1,
    ADVERTISEMENT_LIMIT = 1 << 20
};

static const char reply_name[] = "replyInfo";

struct attempt {
    const struct target *target;
    DIR *common;
    int common_folder; /* belongs to `common` */
    int own_folder;
    int attach_lock;
    int listener;
    int socket;
    char key[33];
    /* While its lock is held, a woken JVM cannot go back and take the wake-up of another. */
    int sync_locks[JVM_LIMIT];
    int jvm_count;
};

static void close_if_open(int descriptor) {
    if (descriptor >= 0)
        close(descriptor);
}

static int next_jvm_folder(DIR *common) {
    if (!common)
        return -1;
    for (struct dirent *entry; (entry = readdir(common));) {
        if (entry->d_name[0] == '.' || entry->d_name[0] == '_')
            continue;
        int folder =
            openat(dirfd(common), entry->d_name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        if (folder >= 0)
            return folder;
    }
    rewinddir(common);
    return -1;
}

/* When the folder's JVM advertised itself, or 0 if that is not the target. */
static int64_t advertised_at(int folder, const struct target *target) {
    int advertisement = open_regular(folder, "attachInfo", O_RDONLY);
    if (advertisement < 0)
        return 0;
    char line[32];
    snprintf(line, sizeof line, "\nprocessId=%d\n", target->own_pid);
    struct buffer text = {0};
    struct stat file;
    buffer_append_byte(&text, '\n');
    bool is_target = fstat(advertisement, &file) == 0 && file.st_uid == target->uid &&
                     read_to_end(advertisement, ADVERTISEMENT_LIMIT, &text) &&
                     strstr(text.data, line);
    buffer_free(&text);
    close(advertisement);
    return is_target ? file.st_mtim.tv_sec * SECOND + file.st_mtim.tv_nsec : 0;
}

/* A dead JVM may have left a folder with the same pid, so the newest counts. */
static bool find_own_folder(struct attempt *attempt, const char *path) {
    if (!attempt->common) {
        int found = target_find(attempt->target, path);
        attempt->common = found >= 0 ? opendir(descriptor_path(found, "/.").text) : NULL;
        attempt->common_folder = attempt->common ? dirfd(attempt->common) : -1;
        close_if_open(found);
    }
    int64_t newest = 0;
    for (int folder; (folder = next_jvm_folder(attempt->common)) >= 0;) {
        int64_t time = advertised_at(folder, attempt->target);
        close_if_open(time > newest ? attempt->own_folder : folder);
        if (time > newest) {
            newest = time;
            attempt->own_folder = folder;
        }
    }
    return attempt->own_folder >= 0;
}

static bool wait_for_own_folder(struct attempt *attempt, const struct launch *launch,
                                struct error *error) {
    const char *enabled = launch_option(launch, "-Dcom.ibm.tools.attach.enable=");
    const char *path = launch_option(launch, "-Dcom.ibm.tools.attach.directory=");
    path = path ? path : "/tmp/.com_ibm_tools_attach";
    if (enabled && strcasecmp(enabled, "no") == 0)
        return fail(error, "it runs with -Dcom.ibm.tools.attach.enable=no; start it without that, "
                           "or with -agentpath");
    while (!find_own_folder(attempt, path))
        if (!target_is_young(attempt->target) || !interrupt_pause())
            return fail(error, "it has no folder in %s, so attaching is disabled in it", path);
    return true;
}

static bool try_lock(int file) {
    return fcntl(file, F_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0;
}

static bool take_locks(struct attempt *attempt, struct error *error) {
    int common = attempt->common_folder;
    mode_t mask = umask(0);
    mknodat(common, "_attachlock", S_IFREG | 0666, 0);
    umask(mask);
    attempt->attach_lock = open_regular(common, "_attachlock", O_WRONLY);
    if (attempt->attach_lock < 0)
        return fail(error, "cannot open OpenJ9's _attachlock: %s", strerror(errno));
    int64_t deadline = clock_now(CLOCK_MONOTONIC) + JVM_PATIENCE;
    while (!try_lock(attempt->attach_lock))
        if (!interrupt_pause() || clock_now(CLOCK_MONOTONIC) > deadline)
            return fail(error, "another program holds OpenJ9's _attachlock");
    for (int folder;
         attempt->jvm_count < JVM_LIMIT && (folder = next_jvm_folder(attempt->common)) >= 0;) {
        int lock = open_regular(folder, "attachNotificationSync", O_WRONLY);
        if (lock >= 0)
            try_lock(lock);
        attempt->sync_locks[attempt->jvm_count++] = lock;
        close(folder);
    }
    return true;
}

static bool leave_port_and_key(struct attempt *attempt, struct error *error) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    attempt->listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (attempt->listener < 0 || bind(attempt->listener, (struct sockaddr *)&address, size) != 0 ||
        listen(attempt->listener, 4) != 0 ||
        getsockname(attempt->listener, (struct sockaddr *)&address, &size) != 0 ||
        !random_text(attempt->key, sizeof attempt->key))
        return fail(error, "OpenJ9 attaches over the loopback interface: %s", strerror(errno));
    unlinkat(attempt->own_folder, reply_name, 0);
    int file =
        openat(attempt->own_folder, reply_name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool is_written =
        file >= 0 && dprintf(file, "%s\n%u\n", attempt->key, ntohs(address.sin_port)) > 0;
    if (!is_written)
        fail(error, "cannot write OpenJ9's %s: %s", reply_name, strerror(errno));
    close_if_open(file);
    return is_written;
}

/* Anyone can call the port, but only the target can have read the key. */
static bool accept_target(struct attempt *attempt, struct error *error) {
    int64_t deadline = clock_now(CLOCK_MONOTONIC) + JVM_PATIENCE;
    struct buffer greeting = {0};
    while (attempt->socket < 0 && clock_now(CLOCK_MONOTONIC) < deadline &&
           !interrupt_is_pending() && target_is_alive(attempt->target)) {
        interrupt_wait_for(attempt->listener, clock_now(CLOCK_MONOTONIC) + SECOND);
        int caller = accept4(attempt->listener, NULL, NULL, SOCK_CLOEXEC);
        if (caller < 0)
            continue;
        socket_limit_waits(caller);
        if (channel_receive(caller, NO_DEADLINE, &greeting) && strstr(greeting.data, attempt->key))
            attempt->socket = caller;
        else
            close(caller);
    }
    buffer_free(&greeting);
    errno = interrupt_is_pending() ? EINTR : ETIMEDOUT;
    return attempt->socket >= 0 || fail_to_hear(attempt->target, error);
}

static void step_semaphore(int semaphore, short step, int times) {
    struct sembuf operation = {.sem_op = step, .sem_flg = IPC_NOWAIT};
    while (times-- > 0 && semop(semaphore, &operation, 1) == 0)
        continue;
}

static bool wake_and_accept(struct attempt *attempt, struct error *error) {
    int notifier = openat(attempt->common_folder, "_notifier", O_PATH | O_NOFOLLOW | O_CLOEXEC);
    key_t key = notifier >= 0 ? ftok(descriptor_path(notifier, "").text, SEMAPHORE_PROJECT) : -1;
    int semaphore = key != -1 ? semget(key, 0, 0) : -1;
    close_if_open(notifier);
    if (semaphore < 0)
        return fail(error, "cannot open OpenJ9's semaphore: %s", strerror(errno));
    step_semaphore(semaphore, 1, attempt->jvm_count);
    bool is_connected = accept_target(attempt, error);
    step_semaphore(semaphore, -1, attempt->jvm_count);
    return is_connected;
}

static void release_folders(struct attempt *attempt) {
    if (attempt->listener >= 0)
        unlinkat(attempt->own_folder, reply_name, 0);
    for (int i = 0; i < attempt->jvm_count; i++)
        close_if_open(attempt->sync_locks[i]);
    close_if_open(attempt->listener);
    close_if_open(attempt->attach_lock);
    close_if_open(attempt->own_folder);
    if (attempt->common)
        closedir(attempt->common);
}

static bool request_load(const struct attempt *attempt, const char *library, const char *options,
                         struct error *error) {
    if (strchr(library, ','))
        return fail(error, "OpenJ9 cannot load from a path with a comma: %s", library);
    struct buffer text = {0};
    buffer_printf(&text, "ATTACH_LOADAGENTPATH(%s,%s)", library, options);
    errno = ENOMEM;
    bool has_reply = !text.failed && channel_send(attempt->socket, text.data) &&
                     channel_receive(attempt->socket, NO_DEADLINE, &text);
    bool is_loaded = has_reply ? openj9_reply_is_success(text.data, error)
                               : fail_to_hear(attempt->target, error);
    if (has_reply && channel_send(attempt->socket, "ATTACH_DETACH"))
        channel_receive(attempt->socket, NO_DEADLINE, &text);
    buffer_free(&text);
    return is_loaded;
}

bool openj9_load_agent(struct target *target, const char *library, const char *options,
                       struct error *error) {
    if (!target_enter_namespace(target, "net") || !target_enter_namespace(target, "ipc"))
        return fail(error, "only root can enter its network and IPC namespaces, as attaching to "
                           "OpenJ9 needs");
    struct attempt attempt = {target, .own_folder = -1, .attach_lock = -1, .listener = -1,
                              .socket = -1};
    struct launch launch;
    launch_read(&launch, target);
    target_act_as_owner(target);
    bool is_connected = wait_for_own_folder(&attempt, &launch, error) &&
                        take_locks(&attempt, error) && leave_port_and_key(&attempt, error) &&
                        wake_and_accept(&attempt, error);
    release_folders(&attempt);
    target_act_as_self();
    launch_free(&launch);
    bool is_loaded = is_connected && request_load(&attempt, library, options, error);
    close_if_open(attempt.socket);
    return is_loaded;
}

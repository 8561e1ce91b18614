#include "cli/jvm/agent_library.h"

#include "cli/jvm/loader_stub.h"
#include "support/channel.h"
#include "support/tier.h"
#include "support/write_all.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    LIBRARY_LIMIT = 16,
    LIBRARY_SIZE_LIMIT = 256 << 20
};

static const char stub_name[] = "loader.so";

/* The agent, and then the libraries that the target lacks. */
struct library_list {
    struct {
        const char *name;
        struct link_map *map;
    } libraries[LIBRARY_LIMIT];
    size_t count;
};

bool agent_library_find(char path[PATH_MAX], struct error *error) {
    static const char *const places[] = {".",
                                         "../" INSTALLED_LIBRARY_FOLDER,
                                         "../" INSTALLED_LIBRARY_FOLDER "/sampler",
                                         "../lib",
                                         "../lib/sampler",
                                         "../lib64"};
    char folder[PATH_MAX];
    if (!realpath("/proc/self/exe", folder))
        return fail(error, "cannot tell where this program is: %s", strerror(errno));
    *strrchr(folder, '/') = '\0';
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        char candidate[PATH_MAX + 128];
        snprintf(candidate, sizeof candidate, "%s/%s/" AGENT_NAME, folder, places[i]);
        if (realpath(candidate, path))
            return true;
    }
    return fail(error, "cannot find " AGENT_NAME " in %.200s or in %.200s/../lib", folder, folder);
}

/* Asked for its version, the agent parses every option, needs no JVM and starts nothing. */
static int ask_for_version(const char *path, const char *options, int complaints) {
    struct buffer text = {0};
    buffer_printf(&text, "%s,version,loglevel=error,log=/dev/null", options);
    int nowhere = open("/dev/null", O_WRONLY);
    void *agent = dlopen(path, RTLD_LAZY);
    int (*entry)(void *, char *, void *) = agent ? dlsym(agent, "Agent_OnAttach") : NULL;
    return entry && nowhere >= 0 && !text.failed && dup2(nowhere, STDOUT_FILENO) >= 0 &&
           dup2(complaints, STDERR_FILENO) >= 0 && entry(NULL, text.data, NULL) != 0;
}

bool agent_library_accepts(const char *options, struct error *error) {
    static const char heading[] = "error: ";
    char path[PATH_MAX];
    int ends[2];
    if (!agent_library_find(path, NULL) || pipe2(ends, O_CLOEXEC) != 0)
        return true;
    pid_t child = fork();
    if (child == 0)
        _exit(ask_for_version(path, options, ends[1]));
    close(ends[1]);
    struct buffer log = {0};
    const char *complaint =
        read_to_end(ends[0], sizeof error->text * 2, &log) ? strstr(log.data, heading) : NULL;
    close(ends[0]);
    if (child > 0)
        waitpid(child, NULL, 0);
    if (complaint) {
        complaint += strlen(heading);
        fail(error, "%.*s", (int)strcspn(complaint, "\n"), complaint);
    }
    buffer_free(&log);
    return !complaint;
}

static bool is_same_file(int theirs, const char *ours) {
    struct stat a;
    struct stat b;
    return theirs >= 0 && fstat(theirs, &a) == 0 && stat(ours, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

static bool can_load_in_place(const struct target *target, const char *path) {
    if (!target_shares_namespace(target, "mnt") || !is_same_file(target->root, "/"))
        return false;
    target_act_as_owner(target);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    target_act_as_self();
    if (file >= 0)
        close(file);
    return file >= 0;
}

static bool is_part_of_libc(const char *name) {
    static const char *const parts[] = {"libc.so",  "libm.so",       "libdl.so",
                                        "librt.so", "libpthread.so", "ld-linux"};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (strncmp(name, parts[i], strlen(parts[i])) == 0)
            return true;
    return false;
}

/* The target's own copy is the one that suits its C library, and that its application expects. */
static bool target_has_library(const struct target *target, const char *name) {
    static const char *const folders[] = {"/usr/lib/" MULTIARCH, "/lib/" MULTIARCH, "/usr/lib64",
                                          "/lib64", "/usr/lib"};
    char path[PATH_MAX];
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        snprintf(path, sizeof path, "%s/%s", folders[i], name);
        int found = target_find(target, path);
        struct stat file;
        bool is_there = found >= 0 && fstat(found, &file) == 0 && file.st_size > 0;
        if (found >= 0)
            close(found);
        if (is_there)
            return true;
    }
    snprintf(path, sizeof path, "/%s", name);
    return target_find_mapping(target, path, NULL, 0);
}

/* Our own loader knows best where each library is, so the agent is loaded here too. */
static bool add_library(struct library_list *needed, const char *name, const char *path,
                        struct error *error) {
    for (size_t i = 0; i < needed->count; i++)
        if (strcmp(needed->libraries[i].name, name) == 0)
            return true;
    if (needed->count == LIBRARY_LIMIT)
        return fail(error, "the agent needs more than %d libraries", LIBRARY_LIMIT);
    void *handle = dlopen(path, RTLD_LAZY);
    if (!handle || dlinfo(handle, RTLD_DI_LINKMAP, &needed->libraries[needed->count].map) != 0)
        return fail(error, "%s", dlerror());
    needed->libraries[needed->count++].name = name;
    return true;
}

static const char *string_table(const struct link_map *map) {
    for (const ElfW(Dyn) *entry = map->l_ld; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_STRTAB) /* which some loaders relocate, and others do not */
            return (const char *)(entry->d_un.d_ptr +
                                  (entry->d_un.d_ptr < map->l_addr ? map->l_addr : 0));
    return NULL;
}

/* The agent does not link libunwind, but asks for it by name when it first needs it. It is left
 * out if it cannot be found here either; the agent then says what is missing. */
static void add_unwinder(struct library_list *needed, const struct target *target,
                         const char *agent) {
    static const char private_name[] = "libsampler-unwind.so";
    static const char system_name[] = "libunwind-" CPU_NAME ".so.8";
    char path[PATH_MAX + 64];
    int folder_size = (int)(strrchr(agent, '/') - agent);
    snprintf(path, sizeof path, "%.*s/%s", folder_size, agent, private_name);
    if (add_library(needed, private_name, path, NULL) || target_has_library(target, system_name))
        return;
    snprintf(path, sizeof path, "%.*s/%s", folder_size, agent, system_name);
    if (!add_library(needed, system_name, path, NULL))
        add_library(needed, system_name, system_name, NULL);
}

static bool list_libraries(struct library_list *needed, const struct target *target,
                           const char *agent, struct error *error) {
    if (!add_library(needed, AGENT_NAME, agent, error))
        return false;
    if (!IN_GENERAL_TIER)
        add_unwinder(needed, target, agent);
    for (size_t i = 0; i < needed->count; i++) {
        const struct link_map *map = needed->libraries[i].map;
        const char *strings = string_table(map);
        for (const ElfW(Dyn) *entry = map->l_ld; strings && entry->d_tag != DT_NULL; entry++) {
            const char *name = entry->d_tag == DT_NEEDED ? strings + entry->d_un.d_val : NULL;
            if (name && !is_part_of_libc(name) && !target_has_library(target, name) &&
                !add_library(needed, name, name, error))
                return false;
        }
    }
    return true;
}

static bool put_file(const struct target *target, const struct workspace *copies, const char *name,
                     const struct buffer *content, struct error *error) {
    target_act_as_owner(target);
    int file = openat(copies->folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0500);
    bool is_whole = file >= 0 && write_all(file, content->data, content->size) && !content->failed;
    target_act_as_self();
    if (!is_whole)
        fail(error, "cannot copy %s into its %.200s: %s", name, copies->path, strerror(errno));
    if (file >= 0)
        close(file);
    return is_whole;
}

static bool copy_file(const struct target *target, const struct workspace *copies, const char *name,
                      const char *source, struct error *error) {
    struct buffer content = {0};
    int file = open(source, O_RDONLY | O_CLOEXEC);
    bool is_copied = file >= 0 && read_to_end(file, LIBRARY_SIZE_LIMIT, &content)
                         ? put_file(target, copies, name, &content, error)
                         : fail(error, "cannot read %s: %s", source, strerror(errno));
    if (file >= 0)
        close(file);
    buffer_free(&content);
    return is_copied;
}

static void path_of_copy(const struct workspace *copies, const char *name, char path[PATH_MAX]) {
    snprintf(path, PATH_MAX, "%.3800s/%.255s", copies->path, name);
}

/* musl knows a library by name only if it had to search for it, and else only by its file. */
static bool runs_on_musl(const struct target *target) {
    return target_find_mapping(target, "/ld-musl-", NULL, 0) ||
           target_find_mapping(target, "-musl/libc.so", NULL, 0);
}

/* What to ask the loader for to get the agent that it has. glibc finds that by name, wherever its
 * file is or was. Where musl cannot, a second copy is loaded, which passes requests on. */
static bool name_loaded_agent(const struct target *target, char path[PATH_MAX]) {
    if (!runs_on_musl(target) || (target_find_mapping(target, "/" AGENT_NAME, path, PATH_MAX) &&
                                  strstr(path, "/" WORKSPACE_PREFIX))) {
        memcpy(path, AGENT_NAME, sizeof AGENT_NAME);
        return true;
    }
    int file = target_find_mapping(target, "/" AGENT_NAME "\n", path, PATH_MAX)
                   ? target_find(target, path)
                   : -1;
    if (file >= 0)
        close(file);
    return file >= 0;
}

static bool put_stub(const struct target *target, const struct workspace *copies,
                     const struct library_list *needed, struct error *error) {
    bool goes_by_name = runs_on_musl(target);
    char paths[LIBRARY_LIMIT][PATH_MAX];
    const char *list[LIBRARY_LIMIT];
    for (size_t i = 0; i < needed->count; i++) {
        path_of_copy(copies, needed->libraries[i].name, paths[i]);
        list[i] = goes_by_name ? needed->libraries[i].name : paths[i];
    }
    struct buffer stub = {0};
    loader_stub_write(list, needed->count, &stub);
    bool is_put = put_file(target, copies, stub_name, &stub, error);
    buffer_free(&stub);
    return is_put;
}

bool agent_library_provide(const struct target *target, struct workspace *copies,
                           char path[PATH_MAX], struct error *error) {
    if (target_has_agent(target) && name_loaded_agent(target, path))
        return true;
    if (!agent_library_find(path, error))
        return false;
    if (can_load_in_place(target, path))
        return true;

    struct library_list needed = {0};
    if (!list_libraries(&needed, target, path, error) ||
        !workspace_create(copies, target, true, error))
        return false;
    for (size_t i = 0; i < needed.count; i++)
        if (!copy_file(target, copies, needed.libraries[i].name, needed.libraries[i].map->l_name,
                       error))
            return false;
    bool needs_stub = needed.count > 1 || runs_on_musl(target);
    path_of_copy(copies, needs_stub ? stub_name : AGENT_NAME, path);
    return !needs_stub || put_stub(target, copies, &needed, error);
}
